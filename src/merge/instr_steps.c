/* The steps of a merge, for instrumentation profiles. Renaming and filtering happen as the inputs are read.
 */
#include "memprof/memprof.h"
#include "merge/job.h"

enum {
    FIRST_RELEASE_WITH_MARKS =
        16 // before it, a function that is marked hot or warm seems to have huge counts
};

static bool check_supplement(const pk_merge *merge, struct pk_error *err) {
    const struct pk_inputs *inputs = &merge->inputs;
    unsigned release = merge->opts.llvm_release;
    if (inputs->files.count != 1 || inputs->files.items[0].weight != 1)
        return pk_fail(err, PK_ERR_ARGUMENT, "supplementing takes one input, without a weight; merge first");
    if (release && release < FIRST_RELEASE_WITH_MARKS)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "supplementing marks functions in a way that LLVM %u would take for counts; it needs "
                       "release %d or later",
                       release, FIRST_RELEASE_WITH_MARKS);
    return true;
}

static bool prepare(pk_merge *merge, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    if (opts->format == PK_MERGE_GCC)
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "gcc's format is for sample profiles, and these are instrumentation profiles");
    if (opts->supplement && !check_supplement(merge, err)) return false;

    struct pk_instr_merge_opts *read = &merge->instr_read;
    PK_SHARE_JOB(read, &merge->reading);
    read->contents = merge->inputs.contents.items;
    read->failure_mode = opts->failure_mode;
    read->loss = &merge->account.loss;
    read->renames = opts->renames;
    read->keep_functions = opts->keep_functions;
    read->drop_functions = opts->drop_functions;
    read->intermediate = opts->intermediate;

    struct pk_instr_write_opts *write = &merge->instr_write;
    PK_SHARE_JOB(write, &merge->job);
    write->llvm_release = opts->llvm_release;
    write->text = opts->format == PK_MERGE_TEXT;
    write->memprof = read->memprof;
    write->intermediate = opts->intermediate;
    return true;
}

static bool total_of(const pk_merge *merge, const char *path, const struct pk_str *content, uint64_t *total,
                     struct pk_error *err) {
    // In the merge's own failure mode, which decides whether a damaged function makes the whole input bad.
    struct pk_instr_merge_opts opts = {.size = sizeof opts,
                                       .contents = content,
                                       .failure_mode = merge->opts.failure_mode,
                                       .correlator = merge->instr_read.correlator};
    pk_instr_profile *input = pk_instr_merge(&(struct pk_merge_input){path, 1}, 1, &opts, err);
    if (!input) return false;
    *total = pk_instr_total(input);
    pk_instr_close(input);
    return true;
}

static bool add_up(pk_merge *merge, struct pk_error *err) {
    const struct pk_inputs *inputs = &merge->inputs;
    merge->instr_read.weight_denominator = merge->denominator;
    if (merge->watch)
        merge->instr = pk_watch_finish(merge->watch, err);
    else
        merge->instr = pk_instr_merge(inputs->files.items, inputs->files.count, &merge->instr_read, err);
    return merge->instr != NULL;
}

static bool scale(pk_merge *merge, struct pk_fraction factor, struct pk_error *err) {
    return pk_instr_scale(merge->instr, factor, err);
}

static bool subtract(pk_merge *merge, const struct pk_merge_input *input, size_t *n_unmatched,
                     struct pk_error *err) {
    struct pk_instr_merge_opts opts = {.renames = merge->opts.renames,
                                       .keep_functions = merge->opts.keep_functions,
                                       .drop_functions = merge->opts.drop_functions,
                                       .correlator = merge->instr_read.correlator};
    PK_SHARE_JOB(&opts, &merge->job);
    opts.progress = NULL;
    pk_instr_profile *baseline = pk_instr_merge(input, 1, &opts, err);
    if (!baseline) return false;
    bool ok = pk_instr_record_count(baseline) ? pk_instr_subtract(merge->instr, baseline, n_unmatched, err)
                                              : pk_fail(err, PK_ERR_FOREIGN, "it has no functions");
    pk_instr_close(baseline);
    return ok;
}

static void warn_if_heap_is_passed_over(const pk_merge *merge) {
    const struct pk_merge_opts *opts = &merge->opts;
    if (!merge->instr_read.memprof || !pk_heap_has_inputs(merge->instr_read.memprof)) return;
    bool picks = opts->keep_functions || opts->drop_functions || opts->renames;
    bool weighs = opts->normalize || opts->n_baselines || opts->scale.numerator;
    for (size_t i = 0; i < merge->inputs.files.count; i++) weighs |= merge->inputs.files.items[i].weight > 1;
    if (picks || weighs)
        pk_warn(pk_job_warner(&merge->job), PK_ERR_UNSUPPORTED,
                "the heap profile is kept as it is: weights, scaling, subtracting, filters and renaming "
                "apply only to counters");
}

static bool finish(pk_merge *merge, struct pk_error *err) {
    warn_if_heap_is_passed_over(merge);
    merge->account.format = merge->instr_write.text ? PK_MERGE_TEXT : PK_MERGE_BINARY;
    if (!merge->opts.supplement) return true;
    PK_SHARE_JOB(&merge->supplement, &merge->job);
    PK_SHARE_JOB(&merge->sample_read, &merge->job);
    merge->supplement.read = &merge->sample_read;
    return pk_instr_supplement(merge->instr, merge->opts.supplement, &merge->supplement, err);
}

static bool write_output(const pk_merge *merge, struct pk_error *err) {
    return pk_instr_write(merge->instr, merge->opts.output, &merge->instr_write, err);
}

const struct pk_kind_steps pk_instr_steps = {prepare,  total_of, add_up,      scale,
                                             subtract, finish,   write_output};
