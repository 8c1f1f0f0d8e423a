/* Matches a sample profile: copies it by the plans, and then gives its functions their new names. */
#include <stdio.h>

#include "match/samples/plan.h"

struct renamer {
    const struct pk_plans *plans;
    char digits[24]; /* of the latest MD5 that was given as a new name */
};

static struct pk_str rename_function(void *context, struct pk_str name) {
    struct renamer *r = context;
    const struct pk_outline *profiled = pk_outlines_find(&r->plans->profiled, pk_sample_name_md5(name));
    if (!profiled) return name;
    const struct pk_plan *plan = &r->plans->items[profiled - r->plans->profiled.functions.items];
    uint64_t md5;
    if (!pk_plan_renames(plan)) return name;
    if (!pk_sample_name_is_md5(name, &md5)) return plan->new->name;
    snprintf(r->digits, sizeof r->digits, "%" PRIu64, plan->new->name_hash);
    return pk_str_of(r->digits);
}

static bool finish(const struct pk_plans *plans, pk_match *match, pk_sample_profile *result,
                   struct pk_error *err) {
    bool has_renames = false;
    for (size_t i = 0; i < plans->profiled.functions.count; i++) {
        const struct pk_plan *plan = &plans->items[i];
        struct pk_matched_function function = {
            .name = plan->profiled->name, .new_name = pk_plan_renames(plan) ? plan->new->name : PK_STR("")};
        memcpy(function.weights, plan->weights, sizeof function.weights);
        if (!pk_match_tally(match, function)) return pk_fail_nomem(err);
        has_renames |= pk_plan_renames(plan);
    }
    if (!has_renames) return true;
    return pk_sample_rename(result, rename_function, &(struct renamer){.plans = plans}, err);
}

pk_sample_profile *pk_match_samples(pk_match *match, const pk_sample_profile *profile,
                                    const struct pk_match_request *request, struct pk_error *err) {
    struct pk_plans plans = {0};
    bool ok = pk_plans_make(&plans, profile, request, err);
    pk_sample_profile *result = ok ? pk_plans_apply(&plans, profile) : NULL;
    if (ok && !result) ok = pk_fail_nomem(err);
    if (ok) ok = finish(&plans, match, result, err);
    pk_plans_deinit(&plans);
    if (!ok) {
        pk_sample_close(result);
        return NULL;
    }
    if (!request->old_binary)
        pk_warn(pk_job_warner(&request->job), PK_ERR_LOSS,
                "without the old binary, samples are placed only by the profile's own calls and spacing");
    return result;
}
