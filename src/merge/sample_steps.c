/* The steps of a merge, for sample profiles. */
#include "base/lines.h"
#include "merge/job.h"
#include "sample/formats/releases.h"
#include "sample/inner.h"
#include "sample/summary.h"

static bool prepare(pk_merge *merge, struct pk_error *err) {
    if (merge->opts.supplement)
        return pk_fail(err, PK_ERR_ARGUMENT, "supplementing needs an instrumentation profile as the input");
    PK_SHARE_JOB(&merge->sample_read, &merge->reading);
    merge->sample_read.failure_mode = merge->opts.failure_mode;
    merge->sample_read.contents = merge->inputs.contents.items;
    return true;
}

/* Reads one file beside the merge, in the way that the inputs are read. */
static pk_sample_profile *read_apart(const pk_merge *merge, const struct pk_merge_input *input,
                                     const struct pk_str *content, pk_warn_fn *warn, struct pk_error *err) {
    struct pk_sample_read_opts opts = merge->sample_read;
    PK_SHARE_JOB(&opts, &merge->job);
    opts.warn = warn;
    opts.progress = NULL;
    opts.failure_mode = PK_FAIL_IF_ANY;
    opts.contents = content;
    return pk_sample_merge(input, 1, &opts, NULL, err);
}

static bool total_of(const pk_merge *merge, const char *path, const struct pk_str *content, uint64_t *total,
                     struct pk_error *err) {
    pk_sample_profile *input = read_apart(merge, &(struct pk_merge_input){path, 1}, content, NULL, err);
    if (!input) return false;
    *total = pk_sample_total(input);
    pk_sample_close(input);
    return true;
}

static struct pk_str apply_renames(void *renames, struct pk_str name) {
    return pk_renames_apply(renames, name);
}

static bool rename_functions(const pk_merge *merge, pk_sample_profile *profile, struct pk_error *err) {
    if (!merge->opts.renames) return true;
    return pk_sample_rename(profile, apply_renames, (void *)merge->opts.renames, err);
}

/* Keeps the inputs' vtable counts, and their mark as partial if all have it. Where a format or a release is
 * named, only the options decide, as in llvm-profdata. */
static void inherit_from_inputs(pk_merge *merge) {
    if (merge->opts.format != PK_MERGE_AUTO || merge->opts.llvm_release) return;
    merge->opts.partial |= pk_sample_inputs_are_partial(merge->samples);
    merge->sample_write.vtables |= pk_sample_has_vtables(merge->samples);
}

static bool add_up(pk_merge *merge, struct pk_error *err) {
    const struct pk_inputs *inputs = &merge->inputs;
    merge->samples = pk_sample_merge(inputs->files.items, inputs->files.count, &merge->sample_read,
                                     &merge->account.loss, err);
    if (!merge->samples) return false;
    inherit_from_inputs(merge);
    if (merge->opts.drop_symbols) pk_sample_drop_symbols(merge->samples);
    return rename_functions(merge, merge->samples, err);
}

static bool scale(pk_merge *merge, struct pk_fraction factor, struct pk_error *err) {
    return pk_sample_scale(merge->samples, factor, err);
}

static bool subtract(pk_merge *merge, const struct pk_merge_input *input, size_t *n_unmatched,
                     struct pk_error *err) {
    pk_sample_profile *baseline = read_apart(merge, input, NULL, merge->job.warn, err);
    if (!baseline) return false;
    bool ok = pk_sample_function_count(baseline) ? rename_functions(merge, baseline, err)
                                                 : pk_fail(err, PK_ERR_FOREIGN, "it has no functions");
    if (ok) ok = pk_sample_subtract(merge->samples, baseline, n_unmatched, err);
    pk_sample_close(baseline);
    return ok;
}

static bool trim_cold_contexts(pk_merge *merge, struct pk_error *err) {
    pk_sample_profile *profile = merge->samples;
    struct pk_setting cutoff = merge->opts.cold_cutoff;
    if (cutoff.is_set) {
        const pk_sample_functions *functions = pk_sample_functions_of(profile);
        struct pk_sample_summary summary;
        if (!pk_sample_summarize(profile, functions->items, functions->count,
                                 merge->sample_write.summarize_by_context, &summary, err))
            return false;
        if (!pk_sample_summary_threshold(&summary, cutoff.value, &merge->trim.cold_count, err)) return false;
    }
    PK_SHARE_JOB(&merge->trim, &merge->job);
    return pk_sample_trim_cold(profile, &merge->trim, err);
}

static bool convert_layout(pk_sample_profile *profile, enum pk_merge_layout layout, struct pk_error *err) {
    if (layout == PK_LAYOUT_KEEP) return true;
    if (layout == PK_LAYOUT_FLAT) return pk_sample_flatten(profile, err);
    return pk_sample_nest(profile, layout == PK_LAYOUT_NEST_WITH_BASES, err);
}

static bool filter_functions(pk_merge *merge, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    if (!opts->keep_functions && !opts->drop_functions) return true;
    size_t n_before = pk_sample_function_count(merge->samples);
    if (!pk_sample_filter(merge->samples, opts->keep_functions, opts->drop_functions, err)) return false;
    merge->account.n_filtered = n_before - pk_sample_function_count(merge->samples);
    return true;
}

static bool add_listed_symbols(pk_sample_profile *profile, const char *path, struct pk_error *err) {
    struct pk_input in = {0};
    struct pk_lines lines;
    struct pk_str line;
    bool ok = pk_lines_open(&lines, &in, path, err);
    while (ok && pk_lines_next_entry(&lines, &line)) {
        if (pk_sample_add_symbol(profile, line, err)) continue;
        pk_error_at_line(err, lines.number);
        ok = pk_fail_in(err, path);
    }
    pk_input_deinit(&in);
    return ok;
}

/* Whether the profile or the options have something that only the extensible format holds. */
static bool needs_extbinary(const pk_merge *merge) {
    const struct pk_sample_write_opts *opts = &merge->sample_write;
    const pk_sample_profile *profile = merge->samples;
    if (opts->use_md5 || opts->compress || opts->split_layout || opts->vtables) return true;
    if (pk_sample_traits(profile) || pk_sample_symbol_count(profile)) return true;
    if (pk_sample_function_count(profile) == 0) return false;
    uint64_t md5;
    return pk_sample_name_is_md5(pk_sample_function_name(profile, pk_sample_function_at(profile, 0)), &md5);
}

static enum pk_merge_format choose_format(const pk_merge *merge) {
    unsigned release = merge->opts.llvm_release;
    if (merge->opts.format != PK_MERGE_AUTO) return merge->opts.format;
    if (needs_extbinary(merge)) return PK_MERGE_EXTBINARY;
    if (release) return release < PK_SINCE_EXTBINARY_DEFAULT ? PK_MERGE_BINARY : PK_MERGE_EXTBINARY;
    // gcc reads no other format. Intermediates keep it too, so that the last merge can tell.
    return pk_sample_gcov_version(merge->samples) ? PK_MERGE_GCC : PK_MERGE_EXTBINARY;
}

static bool finish(pk_merge *merge, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    pk_sample_profile *profile = merge->samples;
    if (opts->trim && !trim_cold_contexts(merge, err)) return false;
    if (!convert_layout(profile, opts->layout, err)) return false;
    if (!filter_functions(merge, err)) return false;
    if (opts->symbol_list && !add_listed_symbols(profile, opts->symbol_list, err)) return false;
    // One partial input among whole ones does not make the sum partial.
    unsigned traits = pk_sample_traits(profile) & ~(unsigned)PK_SAMPLE_PARTIAL;
    pk_sample_set_traits(profile, traits | (opts->partial ? PK_SAMPLE_PARTIAL : 0));
    merge->account.format = choose_format(merge);
    return true;
}

static bool write_output(const pk_merge *merge, struct pk_error *err) {
    static const enum pk_sample_format formats[] = {[PK_MERGE_BINARY] = PK_SAMPLE_BINARY,
                                                    [PK_MERGE_EXTBINARY] = PK_SAMPLE_EXTBINARY,
                                                    [PK_MERGE_TEXT] = PK_SAMPLE_TEXT,
                                                    [PK_MERGE_GCC] = PK_SAMPLE_GCC};
    struct pk_sample_write_opts opts = merge->sample_write;
    PK_SHARE_JOB(&opts, &merge->job);
    opts.format = formats[merge->account.format];
    opts.llvm_release = merge->opts.llvm_release;
    opts.intermediate = merge->opts.intermediate && opts.format != PK_SAMPLE_GCC;
    return pk_sample_write(merge->samples, merge->opts.output, &opts, err);
}

const struct pk_kind_steps pk_sample_steps = {prepare,  total_of, add_up,      scale,
                                              subtract, finish,   write_output};
