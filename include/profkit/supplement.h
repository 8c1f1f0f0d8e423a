/* Correcting an instrumentation profile whose training missed code that a sample profile shows to run. */
#ifndef PROFKIT_SUPPLEMENT_H
#define PROFKIT_SUPPLEMENT_H

#include "profkit/instr.h"
#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pk_supplement_opts {
    PK_OPTS_HEAD;
    /** For reading the samples; NULL uses the fields above. If `warn` above is NULL, this one's hears of
     * ambiguous names and overflow too. */
    const struct pk_sample_read_opts *read;
    /** Functions with fewer counters stay as they are, as the compiler inlines them early. The default is
     *  10. */
    struct pk_setting min_counters;
    /** With a larger share of zeros, a function is not scaled but marked hot or warm. NULL stands for 0.7. */
    const double *max_zero_share;
    uint64_t cold_count;       /**< a function with no larger counter is cold; 0 takes it from the profile */
    bool summarize_by_context; /**< do not add up a function's contexts to find the hot samples */
    PK_OPTS_TAIL;
};

/** Raises the functions that are cold in `profile` but warm or hot in the samples. The result needs clang 16
 *  or later. Nothing else may use the profile meanwhile. After a failure it is unchanged. `opts` may be
 *  NULL. */
PK_API bool pk_instr_supplement(pk_instr_profile *profile, const char *sample_path,
                                const struct pk_supplement_opts *opts, struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
