/* `profkit merge` of sample profiles: read, rename, trim, change the layout, filter and write. */
#include <stdio.h>

#include "base/lines.h"
#include "cli/commands/sample.h"
#include "cli/progress.h"
#include "sample/formats/write.h"
#include "sample/summary.h"

enum layout {
    LAYOUT_NEST,
    LAYOUT_FLAT,
};

struct sample_flags {
    const char *symbol_list, *gcov_version;
    uint64_t max_bytes;
    enum layout layout;
    unsigned cold_frames;
    bool use_md5, compress, partial, split_layout, vtables, drop_symbols, merge_cold, trim_cold, merged_bases;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct sample_flags, field, __VA_ARGS__)
static const struct cli_flag sample_flags[] = {
    FLAG("use-md5", BOOL, use_md5, .help = "Store hashes in place of names (extbinary)"),
    FLAG("compress-all-sections", BOOL, compress, .help = "Compress the output (extbinary)"),
    FLAG("gen-partial-profile", BOOL, partial,
         .help = "Tell the compiler that a function without samples may still be hot (extbinary)"),
    FLAG("split-layout", BOOL, split_layout, .hidden = true,
         .help = "Set the functions without inlinees apart, for ThinLTO (extbinary and text)"),
    FLAG("extbinary-write-vtable-type-prof", BOOL, vtables, .hidden = true,
         .help = "Store the vtable counts, which takes LLVM 22 to read (extbinary)"),
    FLAG("gcov-version", STRING, gcov_version, .value_name = "1|2|3|407",
         .help = "The version for --gcc. gcc 12 reads 2, the default; LLVM reads 407"),
    FLAG("prof-sym-list", STRING, symbol_list, .value_name = "FILE",
         .help = "Add the names in FILE, one a line, to the symbol list (extbinary)"),
    FLAG("drop-profile-symbol-list", BOOL, drop_symbols, .help = "Leave out the symbol lists of the inputs"),
    FLAG("output-size-limit", U64, max_bytes, .value_name = "BYTES",
         .help = "Leave out the coldest functions until the output is no larger"),
    FLAG("sample-merge-cold-context", BOOL, merge_cold,
         .help = "Cut cold contexts to their innermost frames and add them up"),
    FLAG("sample-frame-depth-for-cold-context", UINT, cold_frames, .value_name = "N",
         .help = "The frames that a merged cold context keeps (default 1)"),
    FLAG("sample-trim-cold-context", BOOL, trim_cold, .help = "Drop cold contexts"),
    FLAG("convert-sample-profile-layout", CHOICE, layout, .value_name = "nest|flat",
         .help = "Turn contexts into inlinees, or leave one function for each name"),
    FLAG("generate-merged-base-profiles", BOOL, merged_bases, .hidden = true,
         .help = "When nesting, also count each inlinee in the function of its name"),
};
static const struct sample_flags sample_defaults = {.cold_frames = 1};
const struct cli_group cli_merge_sample_group =
    CLI_GROUP("Sample profiles", sample_flags, struct sample_flags, &sample_defaults);

struct job {
    const struct cli_merge *merge;
    const struct sample_flags *flags;
    pk_sample_profile *profile;
    struct pk_fraction weight_unit;
    uint64_t n_conflicts;
};

static bool total_of(const void *context, const char *path, uint64_t *total, struct pk_error *err) {
    const struct job *job = context;
    struct pk_sample_read_opts opts = cli_sample_read_opts(job->merge->args);
    opts.warn = NULL;
    pk_sample_profile *input = pk_sample_open(path, &opts, err);
    if (!input) return false;
    *total = pk_sample_total(input);
    pk_sample_close(input);
    return true;
}

static bool read_inputs(struct job *job, struct pk_error *err) {
    const struct cli_merge *merge = job->merge;
    struct pk_sample_read_opts opts = cli_sample_read_opts(merge->args);
    opts.n_threads = merge->flags->n_threads;
    opts.failure_mode = merge->flags->failure_mode;
    opts.warn = cli_merge_warn;
    opts.warn_context = &job->n_conflicts;
    struct pk_merge_loss loss;
    job->weight_unit.numerator = 1;
    if (!cli_merge_normalize(merge, total_of, job, &job->weight_unit.denominator, err)) return false;
    opts.progress = cli_progress_stage("merging", CLI_INPUTS);
    job->profile = pk_sample_merge(merge->inputs.items, merge->inputs.count, &opts, &loss, err);
    if (!job->profile) return false;
    if (job->flags->drop_symbols || cli_sample_takes_no_symbols(merge->args))
        pk_sample_drop_symbols(job->profile);
    return cli_merge_accept_loss(merge, &loss, job->n_conflicts, err);
}

static struct pk_str apply_renames(void *renames, struct pk_str name) {
    return pk_renames_apply(renames, name);
}

static bool rename_functions(const struct job *job, pk_sample_profile *profile, struct pk_error *err) {
    return !job->merge->renames || pk_sample_rename(profile, apply_renames, job->merge->renames, err);
}

static bool subtract(const void *context, struct pk_merge_input input, size_t *n_unmatched,
                     struct pk_error *err) {
    const struct job *job = context;
    struct pk_sample_read_opts opts = cli_sample_read_opts(job->merge->args);
    pk_sample_profile *baseline = pk_sample_merge(&input, 1, &opts, NULL, err);
    bool ok = baseline &&
              (pk_sample_function_count(baseline) || pk_fail(err, PK_ERR_FOREIGN, "it has no functions")) &&
              rename_functions(job, baseline, err) &&
              pk_sample_subtract(job->profile, baseline, n_unmatched, err);
    pk_sample_close(baseline);
    return ok;
}

static bool reweigh(const struct job *job, struct pk_error *err) {
    const struct cli_merge *merge = job->merge;
    return (job->weight_unit.denominator == 1 || pk_sample_scale(job->profile, job->weight_unit, err)) &&
           cli_merge_subtract(merge, subtract, job, err) &&
           (!merge->scale.numerator || pk_sample_scale(job->profile, merge->scale, err));
}

static bool trim_cold_contexts(const struct job *job, struct pk_error *err) {
    const struct sample_flags *flags = job->flags;
    const pk_sample_profile *profile = job->profile;
    if (!flags->merge_cold && !flags->trim_cold) return true;
    struct pk_sample_trim_opts opts = {.size = sizeof opts,
                                       .n_frames = flags->cold_frames,
                                       .merge = flags->merge_cold,
                                       .trim = flags->trim_cold};
    struct pk_sample_summary summary;
    return pk_sample_summarize(profile, profile->functions.items, profile->functions.count,
                               cli_sample_summarizes_by_context(job->merge->args), &summary, err) &&
           cli_sample_cold_count(job->merge->args, &summary, &opts.cold_count, err) &&
           pk_sample_trim_cold(job->profile, &opts, err);
}

static bool convert_layout(const struct job *job, struct pk_error *err) {
    if (!cli_given(job->merge->args, "convert-sample-profile-layout")) return true;
    return job->flags->layout == LAYOUT_FLAT ? pk_sample_flatten(job->profile, err)
                                             : pk_sample_nest(job->profile, job->flags->merged_bases, err);
}

static bool filter_functions(const struct job *job, struct pk_error *err) {
    const char *keep = job->merge->flags->keep_pattern, *drop = job->merge->flags->drop_pattern;
    if ((!keep || !*keep) && (!drop || !*drop)) return true;
    size_t n_before = pk_sample_function_count(job->profile);
    if (!pk_sample_filter(job->profile, keep, drop, err)) return false;
    cli_progress_pause();
    fprintf(stderr, "%zu of %zu functions in the original profile are filtered.\n",
            n_before - pk_sample_function_count(job->profile), n_before);
    cli_progress_resume();
    return true;
}

static bool add_listed_symbols(const struct job *job, struct pk_error *err) {
    const char *path = job->flags->symbol_list;
    if (!path || !*path) return true;
    struct pk_input in = {0};
    struct pk_lines lines;
    struct pk_str line;
    bool ok = pk_lines_open(&lines, &in, path, err);
    while (ok && pk_lines_next_entry(&lines, &line))
        ok = pk_sample_add_symbol(job->profile, line, err) ||
             (pk_error_at_line(err, lines.number), pk_fail_in(err, path));
    pk_input_deinit(&in);
    return ok;
}

static bool needs_extbinary(const struct job *job) {
    const struct sample_flags *flags = job->flags;
    const pk_sample_profile *profile = job->profile;
    uint64_t md5;
    return profile->traits || pk_sample_symbol_count(profile) || flags->use_md5 || flags->compress ||
           flags->split_layout || flags->vtables ||
           (profile->functions.count &&
            pk_sample_name_is_md5(pk_sample_name(profile, profile->functions.items[0]->name), &md5));
}

static enum pk_sample_format choose_format(const struct job *job) {
    switch (job->merge->flags->encoding) {
    case CLI_ENCODING_BINARY: return PK_SAMPLE_BINARY;
    case CLI_ENCODING_EXTBINARY: return PK_SAMPLE_EXTBINARY;
    case CLI_ENCODING_TEXT: return PK_SAMPLE_TEXT;
    case CLI_ENCODING_GCC: return PK_SAMPLE_GCC;
    default: break;
    }
    // Older releases write raw binary by default, even where that loses data.
    unsigned release = job->merge->llvm_release;
    return release && release < PK_SINCE_EXTBINARY_DEFAULT && !needs_extbinary(job) ? PK_SAMPLE_BINARY
                                                                                    : PK_SAMPLE_EXTBINARY;
}

static void warn_of_idle_flags(const struct job *job, enum pk_sample_format format) {
    const struct sample_flags *flags = job->flags;
    if (flags->gcov_version && format != PK_SAMPLE_GCC)
        cli_warning("--gcov-version has no effect without --gcc");
    if (format == PK_SAMPLE_EXTBINARY) return;
    if (flags->use_md5) cli_warning("--use-md5 has no effect without --extbinary");
    if (flags->compress) cli_warning("--compress-all-sections has no effect without --extbinary");
    if (flags->partial) cli_warning("--gen-partial-profile has no effect without --extbinary");
    if (flags->split_layout && format != PK_SAMPLE_TEXT)
        cli_warning("--split-layout has no effect without --extbinary or --text");
    if (flags->vtables && format != PK_SAMPLE_TEXT)
        cli_warning("--extbinary-write-vtable-type-prof has no effect without --extbinary");
    if (pk_sample_symbol_count(job->profile))
        cli_warning("the symbol list is left out: only --extbinary holds one");
}

static bool parse_gcov_version(const char *text, unsigned *version, struct pk_error *err) {
    uint64_t number = 0;
    bool ok = !text || (pk_str_to_u64(pk_str_of(text), 0, &number) && number);
    if (number == 407) number = PK_SAMPLE_GCOV_407;
    *version = (unsigned)number;
    return (ok && (number <= 3 || number == PK_SAMPLE_GCOV_407)) ||
           pk_fail(err, PK_ERR_ARGUMENT, "--gcov-version takes 1, 2, 3 or 407, not '%s'",
                   pk_excerpt(pk_str_of(text)).text);
}

static bool write_output(const struct job *job, struct pk_error *err) {
    const struct sample_flags *flags = job->flags;
    // As in llvm-profdata, the flag decides, not the inputs: the sum of partial profiles may be whole.
    unsigned traits = pk_sample_traits(job->profile) & ~(unsigned)PK_SAMPLE_PARTIAL;
    pk_sample_set_traits(job->profile, traits | (flags->partial ? PK_SAMPLE_PARTIAL : 0));
    struct pk_sample_write_opts opts = {
        .size = sizeof opts,
        .format = choose_format(job),
        .n_threads = job->merge->flags->n_threads,
        .llvm_release = job->merge->llvm_release,
        .max_bytes = flags->max_bytes,
        .use_md5 = flags->use_md5,
        .compress = flags->compress,
        .vtables = flags->vtables,
        .split_layout = flags->split_layout,
        .summarize_by_context = cli_sample_summarizes_by_context(job->merge->args),
        .intermediate = job->merge->is_intermediate,
    };
    warn_of_idle_flags(job, opts.format);
    cli_progress_write(job->merge->flags->output);
    return parse_gcov_version(flags->gcov_version, &opts.gcov_version, err) &&
           pk_sample_write(job->profile, job->merge->flags->output, &opts, err);
}

bool cli_merge_samples(const struct cli_merge *merge, struct pk_error *err) {
    struct job job = {.merge = merge, .flags = cli_values(merge->args, &cli_merge_sample_group)};
    bool ok = read_inputs(&job, err) && rename_functions(&job, job.profile, err) && reweigh(&job, err) &&
              trim_cold_contexts(&job, err) && convert_layout(&job, err) && filter_functions(&job, err) &&
              add_listed_symbols(&job, err) && write_output(&job, err);
    pk_sample_close(job.profile);
    return ok;
}
