/* The pre-inliner, which decides what the compiler should inline. */
#ifndef PK_GEN_PREINLINE_H
#define PK_GEN_PREINLINE_H

#include "gen/build.h"
#include "sample/summary.h"

/* The profile must have contexts, and `summary` is its own. Calls that ran at most `cold_count` times are
 * cold. */
bool pk_preinline(struct pk_build *build, const struct pk_sample_summary *summary, uint64_t cold_count);

#endif
