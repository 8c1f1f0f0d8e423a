/* Finds each record's counters in the profiles, and chooses the records to report. */
#ifndef PK_COVERAGE_COUNTS_H
#define PK_COVERAGE_COUNTS_H

#include "coverage/model.h"

/* Fills the coverage's `counts`, with the counters in `arena`; `functions`; and some `problems`. */
bool pk_cov_match_profiles(pk_cov *cov, const struct pk_merge_input *profiles, size_t n_profiles,
                           const struct pk_cov_opts *opts, struct pk_arena *arena, struct pk_error *err);

#endif
