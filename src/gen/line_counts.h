/* From counted instructions to counted source lines. */
#ifndef PK_GEN_LINE_COUNTS_H
#define PK_GEN_LINE_COUNTS_H

#include "gen/build.h"

/* Fills the build's profile from the generator's counts. */
bool pk_build_from_lines(struct pk_build *build);

#endif
