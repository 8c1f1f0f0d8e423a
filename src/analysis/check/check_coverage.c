/* The figures of clang's -sample-profile-check-record-coverage and -sample-profile-check-sample-coverage.
 *
 * clang counts a function's own records together with those of its hot inlinees. A record is applied if an
 * instruction has its location before optimisation, so never one of a prologue or of code that has no line.
 * That is why the figures are below 100% even for a fresh profile. */
#include "analysis/calls.h"
#include "analysis/check/check.h"
#include "analysis/sites.h"

struct counter {
    const struct pk_sites *sites;
    struct pk_sample_thresholds thresholds;
};

static void count_part(const struct counter *c, const pk_sample_function *part,
                       struct pk_coverage *coverage) {
    const pk_profile *profile = c->sites->profile;
    uint64_t name_hash = pk_profile_function_of(profile, pk_sample_name_of(part))->name_hash;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(part))) {
        coverage->n_records++;
        coverage->samples = pk_weight_sum(coverage->samples, line->count);
        struct pk_source_place place = pk_sites_find(c->sites, name_hash, line->site);
        if (!place.line || place.is_only_prologue) continue;
        coverage->n_applied_records++;
        coverage->applied_samples = pk_weight_sum(coverage->applied_samples, line->count);
    }
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (profile->by_name[call->name] && pk_inlinee_is_hot(profile->samples, call->inlinee, c->thresholds))
            count_part(c, call->inlinee, coverage);
}

static int by_falling_samples(const void *left, const void *right) {
    const struct pk_coverage *a = left, *b = right;
    return a->samples != b->samples ? PK_ORDER(b->samples, a->samples) : pk_str_compare(a->name, b->name);
}

bool pk_check_count_coverage(pk_check *check, const struct pk_sites *sites, struct pk_error *err) {
    const pk_sample_profile *samples = check->profile->samples;
    struct counter c = {.sites = sites};
    if (!pk_profile_thresholds(check->profile, &c.thresholds, err)) return false;
    for (size_t i = 0; i < pk_sample_functions_of(samples)->count; i++) {
        const pk_sample_function *function = pk_sample_functions_of(samples)->items[i];
        struct pk_coverage coverage = {.name = pk_sample_name(samples, pk_sample_name_of(function))};
        count_part(&c, function, &coverage);
        if (!pk_vec_push(&check->coverage, coverage)) return pk_fail_nomem(err);
    }
    if (check->coverage.count)
        qsort(check->coverage.items, check->coverage.count, sizeof *check->coverage.items,
              by_falling_samples);
    return true;
}
