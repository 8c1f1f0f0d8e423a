/* From counted instructions to counted pseudo-probes. */
#ifndef PK_GEN_PROBE_COUNTS_H
#define PK_GEN_PROBE_COUNTS_H

#include "gen/build.h"

/* Fills the build's profile from the generator's counts. */
bool pk_build_from_probes(struct pk_build *build);

#endif
