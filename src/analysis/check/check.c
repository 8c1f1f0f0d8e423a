#include "analysis/check/check.h"

#include "base/job.h"
#include "base/sort.h"
#include "base/str.h"

static bool sort_by_loss(pk_check *check) {
    size_t n = check->stale.count;
    struct pk_keyed *order = calloc(n + 1, sizeof *order);
    struct pk_stale_function *sorted = calloc(n + 1, sizeof *sorted);
    for (size_t i = 0; order && i < n; i++)
        order[i] = (struct pk_keyed){~check->stale.items[i].lost_weight, i};
    bool ok = order && sorted && pk_sort_keyed(order, n);
    for (size_t i = 0; ok && i < n; i++) sorted[i] = check->stale.items[order[i].value];
    if (ok && n) memcpy(check->stale.items, sorted, n * sizeof *sorted);
    free(order);
    free(sorted);
    return ok;
}

static void settle(pk_check *check) {
    struct pk_check_totals *totals = &check->totals;
    totals->weight = check->profile->weight;
    totals->n_functions = check->profile->functions.count;
    for (size_t i = 0; i < check->stale.count; i++) {
        totals->lost_weight = pk_weight_sum(totals->lost_weight, check->stale.items[i].lost_weight);
        totals->n_lost_records += check->stale.items[i].n_lost_records;
    }
    // A sample profile lacks every function that was merely cold, so those are not listed.
    size_t n_kept = 0;
    for (size_t i = 0; check->profile->instr && i < check->newcomers.count; i++)
        if (!check->newcomers.items[i].is_paired)
            check->newcomers.items[n_kept++] = check->newcomers.items[i];
    check->newcomers.count = n_kept;
}

static bool has_plain_lines(const pk_profile *profile) {
    return profile->samples &&
           !(pk_sample_traits(profile->samples) & (PK_SAMPLE_PROBES | PK_SAMPLE_CONTEXTS));
}

static bool run(pk_check *check, const struct pk_binaries *binaries, struct pk_error *err) {
    const pk_profile *profile = check->profile;
    if (check->counts_coverage && !has_plain_lines(profile))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: has %s, but counting coverage is for samples of lines without contexts",
                       profile->path, pk_profile_description(profile));
    check->binary_name = pk_arena_copy_str(&check->arena, pk_str_of(pk_binaries_name(binaries).text)).ptr;
    check->first_binary = pk_arena_copy_str(&check->arena, pk_str_of(binaries->first)).ptr;
    if (!check->binary_name || !check->first_binary) return pk_fail_nomem(err);
    if (!(profile->instr ? pk_check_instr : pk_check_samples)(check, binaries, err)) return false;
    if (!pk_check_find_causes(check)) return pk_fail_nomem(err);
    if (!sort_by_loss(check)) return pk_fail_nomem(err);
    settle(check);
    return true;
}

pk_check *pk_check_run(const pk_profile *profile, const struct pk_binaries *binaries, bool counts_coverage,
                       struct pk_error *err) {
    pk_check *check = calloc(1, sizeof *check);
    if (!check) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    check->profile = profile;
    check->counts_coverage = counts_coverage;
    if (run(check, binaries, err)) return check;
    pk_check_close(check);
    return NULL;
}

pk_check *pk_check_open(const pk_profile *profile, const char *binary_path,
                        const struct pk_check_opts *given_opts, struct pk_error *err) {
    struct pk_check_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct pk_binaries binaries = {binary_path, opts.other_binaries, opts.n_other_binaries, opts.architecture,
                                   pk_job_of(&opts)};
    return pk_check_run(profile, &binaries, false, err);
}

void pk_check_close(pk_check *check) {
    if (!check) return;
    pk_vec_deinit(&check->stale);
    pk_vec_deinit(&check->newcomers);
    pk_vec_deinit(&check->coverage);
    pk_arena_deinit(&check->arena);
    free(check);
}

const struct pk_check_totals *pk_check_get_totals(const pk_check *check) {
    return &check->totals;
}

size_t pk_check_stale_count(const pk_check *check) {
    return check->stale.count;
}

const struct pk_stale_function *pk_check_stale_at(const pk_check *check, size_t index) {
    return index < check->stale.count ? &check->stale.items[index] : NULL;
}

size_t pk_check_unprofiled_count(const pk_check *check) {
    return check->newcomers.count;
}

struct pk_str pk_check_unprofiled_at(const pk_check *check, size_t index) {
    return index < check->newcomers.count ? check->newcomers.items[index].name : (struct pk_str){0};
}
