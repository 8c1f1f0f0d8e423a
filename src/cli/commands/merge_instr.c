/* `merge` for instrumentation profiles. */
#include <unistd.h>

#include "cli/commands/correlate.h"
#include "cli/commands/memprof.h"
#include "cli/commands/merge.h"
#include "cli/progress.h"
#include "profkit/instr.h"

struct instr_flags {
    bool sparse, keep_vtable_names, compress_names, previous_version;
    uint64_t max_traces, max_trace_length;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct instr_flags, field, __VA_ARGS__)
static const struct cli_flag instr_flags[] = {
    FLAG("sparse", BOOL, sparse, .help = "Leave out the functions that never ran; for coverage, not for PGO"),
    FLAG("keep-vtable-symbols", BOOL, keep_vtable_names, .help = "Keep the names of vtables, for show"),
    FLAG("enable-name-compression", BOOL, compress_names, .hidden = true,
         .help = "Compress those names (default true)"),
    FLAG("temporal-profile-trace-reservoir-size", U64, max_traces, .value_name = "N",
         .help = "Keep at most N temporal traces (default 100)"),
    FLAG("temporal-profile-max-trace-length", U64, max_trace_length, .value_name = "N",
         .help = "Keep the first N functions of each trace (default 10000)"),
    FLAG("write-prev-version", BOOL, previous_version, .hidden = true,
         .help = "Write indexed version 11; --llvm-version is the general way"),
};
static const struct instr_flags instr_defaults = {
    .compress_names = true, .max_traces = 100, .max_trace_length = 10000};
const struct cli_group cli_merge_instr_group =
    CLI_GROUP("Instrumentation profiles", instr_flags, struct instr_flags, &instr_defaults);

/* In the library, zero asks for the default. */
static uint64_t as_limit(uint64_t flag) {
    return flag == 0 ? PK_NONE : PK_MIN(flag, PK_NONE - 1);
}

static bool check_output(const struct cli_merge_flags *flags, struct pk_error *err) {
    if (flags->encoding == CLI_ENCODING_GCC)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "--gcc is for sample profiles, and these are instrumentation profiles");
    if (flags->encoding != CLI_ENCODING_TEXT && strcmp(flags->output, "-") == 0 && isatty(STDOUT_FILENO))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "an indexed profile is not for a terminal; name a file with -o, or use --text");
    return true;
}

/* For the files that are read beside the merge. */
struct repair {
    struct pk_instr_merge_opts opts;
    pk_instr_profile *profile;
};

static struct repair repair_of(const struct pk_instr_merge_opts *merge_opts, pk_instr_profile *profile) {
    return (struct repair){.opts = {.size = sizeof *merge_opts,
                                    .renames = merge_opts->renames,
                                    .keep_functions = merge_opts->keep_functions,
                                    .drop_functions = merge_opts->drop_functions,
                                    .correlator = merge_opts->correlator,
                                    .warn = profile ? cli_print_warning : NULL},
                           .profile = profile};
}

static bool total_of(const void *context, const char *path, uint64_t *total, struct pk_error *err) {
    const struct repair *repair = context;
    pk_instr_profile *input = pk_instr_merge(&(struct pk_merge_input){path, 1}, 1, &repair->opts, err);
    if (!input) return false;
    *total = pk_instr_total(input);
    pk_instr_close(input);
    return true;
}

static bool subtract(const void *context, struct pk_merge_input input, size_t *n_unmatched,
                     struct pk_error *err) {
    const struct repair *repair = context;
    pk_instr_profile *baseline = pk_instr_merge(&input, 1, &repair->opts, err);
    bool ok = baseline &&
              (pk_instr_record_count(baseline) || pk_fail(err, PK_ERR_FOREIGN, "it has no functions")) &&
              pk_instr_subtract(repair->profile, baseline, n_unmatched, err);
    pk_instr_close(baseline);
    return ok;
}

static pk_instr_profile *merge_and_reweigh(const struct cli_merge *merge, struct pk_instr_merge_opts *opts,
                                           struct pk_error *err) {
    struct repair repair = repair_of(opts, NULL);
    if (!cli_merge_normalize(merge, total_of, &repair, &opts->weight_denominator, err)) return NULL;
    opts->progress = cli_progress_stage("merging", CLI_INPUTS);
    pk_instr_profile *profile = cli_merge_watches(merge)
                                    ? cli_merge_watch(merge, opts, err)
                                    : pk_instr_merge(merge->inputs.items, merge->inputs.count, opts, err);
    struct pk_fraction unit = {1, opts->weight_denominator};
    repair = repair_of(opts, profile);
    if (profile && (unit.denominator == 1 || pk_instr_scale(profile, unit, err)) &&
        cli_merge_subtract(merge, subtract, &repair, err) &&
        (!merge->scale.numerator || pk_instr_scale(profile, merge->scale, err)))
        return profile;
    pk_instr_close(profile);
    return NULL;
}

bool cli_merge_instr(const struct cli_merge *merge, struct pk_error *err) {
    const struct cli_merge_flags *common = merge->flags;
    const struct instr_flags *flags = cli_values(merge->args, &cli_merge_instr_group);
    if (!check_output(common, err)) return false;

    struct pk_merge_loss loss;
    uint64_t n_conflicts = 0;
    struct pk_instr_merge_opts merge_opts = {
        .size = sizeof merge_opts,
        .n_threads = common->n_threads,
        .failure_mode = common->failure_mode,
        .warn = cli_merge_warn,
        .warn_context = &n_conflicts,
        .loss = &loss,
        .renames = merge->renames,
        .keep_functions = common->keep_pattern,
        .drop_functions = common->drop_pattern,
        .max_traces = as_limit(flags->max_traces),
        .max_trace_length = as_limit(flags->max_trace_length),
        .intermediate = merge->is_intermediate,
    };
    struct pk_instr_write_opts write_opts = {
        .size = sizeof write_opts,
        .llvm_release = merge->llvm_release,
        .n_threads = common->n_threads,
        .warn = cli_print_warning,
        .text = common->encoding == CLI_ENCODING_TEXT,
        .sparse = flags->sparse,
        .keep_vtable_names = flags->keep_vtable_names,
        .uncompressed_vtable_names = !flags->compress_names,
        .previous_version = flags->previous_version,
        .intermediate = merge->is_intermediate,
    };
    write_opts.memprof = merge_opts.memprof = cli_new_memprof(merge->args, common->output, err);
    pk_instr_profile *profile =
        merge_opts.memprof && cli_open_correlator(merge->args, common->output, &merge_opts.correlator, err)
            ? merge_and_reweigh(merge, &merge_opts, err)
            : NULL;
    pk_correlator_close(merge_opts.correlator);
    bool ok = profile && cli_merge_accept_loss(merge, &loss, n_conflicts, err) &&
              cli_merge_supplement(merge->args, profile, err);
    cli_progress_write(common->output);
    ok = ok && pk_instr_write(profile, common->output, &write_opts, err);
    pk_instr_close(profile);
    pk_memprof_close(merge_opts.memprof);
    return ok;
}
