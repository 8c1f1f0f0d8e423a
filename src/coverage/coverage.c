/* Reading an evaluated coverage. */
#include "coverage/coverage.h"

#include "coverage/model.h"

struct pk_cov_traits pk_cov_traits(const pk_cov *cov) {
    return (struct pk_cov_traits){cov->has_names, cov->has_regions, cov->has_one_byte_counters,
                                  cov->has_function_filter};
}

size_t pk_cov_file_count(const pk_cov *cov) {
    return cov->files.count;
}

const struct pk_cov_file *pk_cov_file_at(const pk_cov *cov, size_t index) {
    return index < cov->files.count ? cov->files.items[index] : NULL;
}

const struct pk_cov_summary *pk_cov_totals(const pk_cov *cov) {
    return &cov->totals;
}

size_t pk_cov_mismatch_count(const pk_cov *cov) {
    return cov->n_mismatched;
}

size_t pk_cov_function_count(const pk_cov *cov) {
    return cov->functions.count;
}

const struct pk_cov_function *pk_cov_function_at(const pk_cov *cov, size_t index) {
    return index < cov->functions.count ? cov->functions.items[index] : NULL;
}

bool pk_cov_set_display_names(pk_cov *cov, const struct pk_str *names, struct pk_error *err) {
    for (size_t i = 0; i < cov->functions.count; i++) {
        struct pk_str copy = pk_arena_copy_str(&cov->arena, names[i]);
        if (!copy.ptr) return pk_fail_nomem(err);
        cov->functions.items[i]->display_name = copy;
    }
    return true;
}

double pk_cov_percent(struct pk_cov_tally tally) {
    return tally.count ? (double)tally.covered / tally.count * 100.0 : 0;
}

void pk_cov_summary_add(struct pk_cov_summary *sum, const struct pk_cov_summary *more) {
    for (int metric = 0; metric < PK_COV_N_METRICS; metric++) {
        sum->of[metric].count += more->of[metric].count;
        sum->of[metric].covered += more->of[metric].covered;
    }
}
