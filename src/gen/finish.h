/* The last steps, which turn all that was counted into what the compiler should see. */
#ifndef PK_GEN_FINISH_H
#define PK_GEN_FINISH_H

#include "gen/build.h"

/* Pre-inlines, trims and nests, as the generator's options say. */
bool pk_build_finish(struct pk_build *build);

#endif
