/* A profile's calls, added up by caller, place and callee. */
#ifndef PK_ANALYSIS_CALLS_H
#define PK_ANALYSIS_CALLS_H

#include "analysis/profile.h"

/* Names are numbers: see pk_profile_name. */
struct pk_call_row {
    uint64_t site, count, site_count;
    uint32_t caller, callee; /* PK_NO_ID for a callee that is not known */
    bool is_inlined;         /* wherever it was seen */
    bool is_indirect, marked_inline, marked_promote;
};

/* The rows of one place are together, by falling count. */
struct pk_call_rows {
    PK_VEC(struct pk_call_row) rows;
    uint64_t count, indirect_count; /* the sums */
};

/* Release `calls->rows` whatever the result. */
bool pk_call_rows_collect(struct pk_call_rows *calls, const pk_profile *profile,
                          struct pk_sample_thresholds thresholds, struct pk_error *err);
struct pk_profiled_call pk_call_row_named(const struct pk_call_row *row, const pk_profile *profile);

/* The same for a linker: only calls that remain calls, from the function that holds their code. Sites are 0,
 * and there are no marks. */
bool pk_call_rows_collect_linked(struct pk_call_rows *calls, const pk_profile *profile, struct pk_error *err);

/* Whether clang repeats this inlining, in a profile of lines without contexts. */
bool pk_inlinee_is_hot(const pk_sample_profile *samples, const pk_sample_function *inlinee,
                       struct pk_sample_thresholds thresholds);

#endif
