/* Steps that read a coverage mapping or a patch, and write a report of it. */
#include "base/num.h"
#include "base/str.h"
#include "fuzz.h"
#include "profkit/coverage_lines.h"

static const char *const profiles[] = {"mapped-10.profdata", "mapped-18.profdata", "mapped-23.profdata"};

static void ignore_warning(void *context, const struct pk_error *warning) {
    (void)context, (void)warning;
}

/* Whatever paths a mapping holds, only files in that folder of the companions are to be read. */
static bool stays_in_sources(const struct pk_cov_file *file) {
    return pk_str_starts_with(pk_str_of(file->local_path), PK_STR("sources/"));
}

static bool filter_lines(void *filter, const struct pk_cov_file *file, pk_cov_exclusions *exclusions,
                         struct pk_error *err) {
    return !stays_in_sources(file) || pk_cov_line_filter_apply(filter, file, exclusions, err);
}

/* A mapping may claim millions of lines, which are slow to list and show nothing new. */
static bool is_fit_to_write(const pk_cov *cov) {
    for (size_t i = 0; i < pk_cov_file_count(cov); i++)
        if (!stays_in_sources(pk_cov_file_at(cov, i))) return false;
    for (size_t i = 0; i < pk_cov_function_count(cov); i++) {
        const struct pk_cov_function *function = pk_cov_function_at(cov, i);
        for (size_t k = 0; k < function->n_regions; k++)
            if (function->regions[k].span.end_line > 20000) return false;
    }
    return true;
}

static void write_all_formats(const pk_cov *cov) {
    for (int metric = 0; metric < PK_COV_N_METRICS; metric++) {
        struct pk_cov_tally tally = pk_cov_totals(cov)->of[metric];
        fuzz_require(tally.covered <= tally.count, "no more is covered than there is");
    }
    struct pk_cov_write_opts opts = {.size = sizeof opts,
                                     .n_threads = 1,
                                     .use_color = true,
                                     .show_mcdc_summary = true,
                                     .show_regions = true,
                                     .show_expansions = true,
                                     .show_mcdc = true,
                                     .branches = PK_COV_BRANCH_PERCENTS};
    struct pk_error err;
    for (; opts.format <= PK_COV_FORMAT_MISSED; opts.format++)
        fuzz_require(pk_cov_write(cov, "/dev/null", &opts, &err), "what was read can be written");
}

static bool report(struct pk_cov_binary binary, const char *profile, pk_cov_line_filter *filter) {
    struct pk_error err;
    struct pk_cov_opts opts = {.size = sizeof opts,
                               .n_threads = 1,
                               .warn = ignore_warning,
                               .path_equivalences = {(const char *const[]){".,sources"}, 1},
                               .exclude = filter ? filter_lines : NULL,
                               .exclude_context = filter};
    pk_cov_mappings *mappings = pk_cov_mappings_open(&binary, 1, NULL, &err);
    pk_cov *cov =
        mappings ? pk_cov_open(mappings, &(struct pk_merge_input){.path = profile}, 1, &opts, &err) : NULL;
    bool ok = cov && is_fit_to_write(cov);
    if (ok) write_all_formats(cov);
    if (ok && filter) pk_cov_line_filter_review(filter, cov);
    pk_cov_close(cov);
    pk_cov_mappings_close(mappings);
    return ok;
}

static bool report_filtered(struct pk_cov_binary binary, const char *profile,
                            struct pk_cov_line_filter_opts opts) {
    struct pk_error err;
    opts.size = sizeof opts;
    opts.warn = ignore_warning;
    pk_cov_line_filter *filter = pk_cov_line_filter_open(&opts, &err);
    bool ok = filter && report(binary, profile, filter);
    pk_cov_line_filter_close(filter);
    return ok;
}

bool fuzz_write_coverage(const struct fuzz_input *input) {
    if (pk_str_contains(input->bytes, PK_STR("!<thin>"))) return false; // it names other files
    struct pk_cov_binary binary = {.path = input->path, .content = input->bytes};
    uint64_t choice = pk_name_hash(input->bytes) >> 8;
    const char *profile = profiles[choice % PK_COUNT_OF(profiles)];
    if (choice & 0x100) return report(binary, profile, NULL);
    return report_filtered(binary, profile, (struct pk_cov_line_filter_opts){.exclusion_comments = true});
}

bool fuzz_apply_patch(const struct fuzz_input *input) {
    uint64_t choice = pk_name_hash(input->bytes) >> 8;
    struct pk_cov_line_filter_opts opts = {.patch = input->path,
                                           .patch_content = input->bytes,
                                           .before_patch = choice & 1,
                                           .with_neighbours = choice & 2};
    return report_filtered((struct pk_cov_binary){.path = "mapped-23"}, "mapped-23.profdata", opts);
}
