/* Has gcc inline the hot calls of small functions. */
#ifndef PK_GEN_GCC_INLINE_H
#define PK_GEN_GCC_INLINE_H

#include "gen/build.h"

/* For a profile of lines without contexts. */
bool pk_gcc_inline_hot_calls(struct pk_build *build);

#endif
