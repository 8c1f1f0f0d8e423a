/* Evaluates mappings against profiles, step by step. */
#include "coverage/counts.h"
#include "coverage/exclusions.h"
#include "coverage/files.h"
#include "coverage/function_filter.h"
#include "coverage/functions.h"
#include "coverage/names.h"

/* The counters are needed no longer than this. */
static bool count_functions(pk_cov *cov, const struct pk_merge_input *profiles, size_t n_profiles,
                            const struct pk_cov_opts *opts, struct pk_error *err) {
    struct pk_arena counters = {0};
    bool ok = pk_cov_match_profiles(cov, profiles, n_profiles, opts, &counters, err);
    if (ok) ok = pk_cov_locate_files(cov, opts, err);
    if (ok) ok = pk_cov_collect_exclusions(cov, opts, err);
    if (ok) ok = pk_cov_evaluate_functions(cov, opts, err);
    pk_arena_deinit(&counters);
    cov->counts = NULL;
    return ok;
}

struct filling {
    pk_cov *cov;
    const struct pk_cov_opts *opts;
};

static bool fill_files(void *context, struct pk_error *err) {
    const struct filling *filling = context;
    return pk_cov_fill_files(filling->cov, filling->opts, err);
}

static bool evaluate(pk_cov *cov, const struct pk_merge_input *profiles, size_t n_profiles,
                     const struct pk_cov_opts *opts, struct pk_error *err) {
    struct pk_job job = pk_job_of(opts);
    size_t n_records = cov->mappings->records.count;
    bool selects_by_name = pk_cov_filter_has_names(&opts->functions);
    cov->needs_names = !opts->without_names || selects_by_name;
    cov->has_regions = !opts->without_regions;
    cov->evaluated = pk_arena_array(&cov->arena, struct pk_cov_function, n_records);
    cov->problems = pk_arena_array(&cov->arena, uint8_t, n_records);
    if (!cov->evaluated || !cov->problems) return pk_fail_nomem(err);
    if (!count_functions(cov, profiles, n_profiles, opts, err)) return false;
    if (selects_by_name && !pk_cov_find_names(cov, &job, err)) return false;
    if (!pk_cov_warn_of_problems(cov, opts, err)) return false;
    if (!pk_cov_select_functions(cov, &opts->functions, err)) return false;
    if (!pk_cov_run_beside_names(cov, opts->n_threads, fill_files, &(struct filling){cov, opts}, err))
        return false;
    return !cov->needs_names || pk_cov_find_names(cov, &job, err);
}

pk_cov *pk_cov_open(const pk_cov_mappings *mappings, const struct pk_merge_input *profiles, size_t n_profiles,
                    const struct pk_cov_opts *given, struct pk_error *err) {
    struct pk_cov_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given, err)) return NULL;
    pk_cov *cov = calloc(1, sizeof *cov);
    if (!cov) {
        pk_error_set(err, PK_ERR_NOMEM, "out of memory");
        return NULL;
    }
    cov->mappings = mappings;
    if (evaluate(cov, profiles, n_profiles, &opts, err)) return cov;
    pk_cov_close(cov);
    return NULL;
}

void pk_cov_close(pk_cov *cov) {
    if (!cov) return;
    for (size_t i = 0; cov->sources && i < cov->mappings->paths.strings.count; i++)
        free(cov->sources[i].runs);
    pk_vec_deinit(&cov->files);
    pk_vec_deinit(&cov->functions);
    free(cov->listed);
    free(cov->groups);
    pk_arena_deinit(&cov->arena);
    free(cov);
}
