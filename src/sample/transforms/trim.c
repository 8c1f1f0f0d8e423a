/* Trimming: cold contexts are dropped, or cut to their innermost frames and added up. */
#include "base/job.h"
#include "sample/model.h"

static void detach_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts) {
    for (size_t i = profile->functions.count; i-- > 0;) {
        pk_sample_function *function = profile->functions.items[i];
        if (function->total < opts->cold_count && (!opts->only_base || function->context->depth == 1))
            pk_sample_detach(profile, function);
    }
}

struct cold_context {
    const struct pk_sample_context *context;
    pk_sample_function *function;
};

static bool merge_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts,
                       struct pk_error *err) {
    // A cold context may be where another goes, so all leave before any arrives.
    PK_VEC(struct cold_context) cold = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->functions.count; i++) {
        pk_sample_function *function = profile->functions.items[i];
        if (function->total < opts->cold_count)
            ok = pk_vec_push(&cold, (struct cold_context){function->context, function}) || pk_fail_nomem(err);
    }
    for (size_t i = 0; ok && i < cold.count; i++) pk_sample_detach(profile, cold.items[i].function);
    for (size_t i = 0; ok && i < cold.count; i++) {
        cold.items[i].function->attributes = 0; // they were about the call that is cut off
        ok = pk_sample_settle(profile,
                              pk_sample_context_suffix(profile, cold.items[i].context, opts->n_frames),
                              cold.items[i].function, err);
    }
    pk_vec_deinit(&cold);
    return ok;
}

bool pk_sample_trim_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts,
                         struct pk_error *err) {
    struct pk_sample_trim_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return false;
    known.only_base &= !known.merge;
    if (known.merge && !merge_cold(profile, &known, err)) return false;
    if (known.trim) detach_cold(profile, &known);
    return true;
}
