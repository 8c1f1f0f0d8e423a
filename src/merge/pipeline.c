/* The order of a merge's steps, and what does not depend on the kind of profile. */
#include "base/json.h"
#include "base/loss.h"
#include "base/output.h"
#include "base/str.h"
#include "merge/job.h"
#include "merge/kind.h"
#include "merge/places.h"

/* ---- Opening ---- */

/* The account already has the input that a warning leaves out, as its last. */
static void note_bad_input(pk_merge *merge) {
    const struct pk_merge_loss *loss = &merge->account.loss;
    uint64_t n_bad = loss->n_left_out - loss->n_empty;
    if (!merge->inputs.total || n_bad == merge->n_bad_noted) return;
    merge->n_bad_noted = n_bad;
    merge->lacks_total |= merge->inputs.files.items[loss->n_inputs - 1].path == merge->inputs.total;
}

static void note_warning(void *context, const struct pk_error *warning) {
    pk_merge *merge = context;
    note_bad_input(merge);
    merge->account.n_conflicts += warning->code == PK_ERR_INCOMPATIBLE;
    if (merge->job.warn) merge->job.warn(merge->job.warn_context, warning);
}

/* All callbacks share one context, so these two must be wrapped as well. */
static void pass_on_progress(void *context, uint64_t done, uint64_t total) {
    const pk_merge *merge = context;
    if (merge->job.progress) merge->job.progress(merge->job.warn_context, done, total);
}

static bool pass_on_cancel(void *context) {
    const pk_merge *merge = context;
    return merge->job.cancel && merge->job.cancel(merge->job.warn_context);
}

static bool copy_options(pk_merge *merge, const struct pk_merge_opts *given, struct pk_error *err) {
    struct pk_merge_opts *opts = &merge->opts;
    if (!pk_opts_copy(opts, sizeof *opts, given, err)) return false;
    const struct {
        void *copy;
        size_t size;
        const void *given;
    } parts[] = {
        {&merge->instr_read, sizeof merge->instr_read, opts->instr_read},
        {&merge->instr_write, sizeof merge->instr_write, opts->instr_write},
        {&merge->sample_read, sizeof merge->sample_read, opts->sample_read},
        {&merge->sample_write, sizeof merge->sample_write, opts->sample_write},
        {&merge->supplement, sizeof merge->supplement, opts->supplement_opts},
        {&merge->trim, sizeof merge->trim, opts->trim},
    };
    for (size_t i = 0; i < PK_COUNT_OF(parts); i++)
        if (!pk_opts_copy(parts[i].copy, parts[i].size, parts[i].given, err)) return false;
    merge->job = pk_job_of(opts);
    merge->reading = (struct pk_job){.n_threads = opts->n_threads,
                                     .warn = note_warning,
                                     .progress = pass_on_progress,
                                     .cancel = pass_on_cancel,
                                     .warn_context = merge};
    return true;
}

static bool changes_the_sum(const struct pk_merge_opts *opts) {
    return opts->renames || opts->normalize || opts->n_baselines || opts->scale.numerator || opts->trim ||
           opts->layout || opts->keep_functions || opts->drop_functions || opts->symbol_list ||
           opts->partial || opts->supplement;
}

/* What is wrong with the options, or NULL. */
static const char *find_mistake(const struct pk_merge_opts *opts, size_t n_inputs) {
    if ((unsigned)opts->kind > PK_PROFILE_HEAP) return "there is no such kind of profile";
    if ((unsigned)opts->failure_mode > PK_FAIL_NEVER) return "there is no such failure mode";
    if ((unsigned)opts->format > PK_MERGE_GCC) return "there is no such format";
    if ((unsigned)opts->layout > PK_LAYOUT_FLAT) return "there is no such layout";
    if (opts->shard > opts->n_shards || (opts->n_shards && !opts->shard)) return "there is no such shard";
    if (!opts->scale.numerator != !opts->scale.denominator) return "the scale must be above zero";
    if (opts->max_loss_percent && !(*opts->max_loss_percent >= 0 && *opts->max_loss_percent <= 100))
        return "the limit on loss must be a percentage from 0 to 100";
    if (opts->loss_report && opts->output && strcmp(opts->loss_report, opts->output) == 0)
        return "the loss report needs another file than the profile's";
    if (opts->intermediate && (changes_the_sum(opts) || opts->format || opts->llvm_release))
        return "an intermediate takes no steps, format or release; give them to the last merge";
    if (!opts->watch) return opts->remove_inputs ? "only the inputs of a watched merge can be removed" : NULL;
    if (n_inputs || opts->n_paths || opts->n_lists) return "a watched merge takes no other inputs";
    if (opts->n_shards || opts->normalize) return "a watched merge cannot be sharded or normalised";
    if (opts->kind == PK_PROFILE_SAMPLE) return "a watched merge takes only instrumentation profiles";
    return NULL;
}

static bool find_inputs(pk_merge *merge, const struct pk_merge_input *named, size_t n_named,
                        enum pk_profile_kind *kind, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    struct pk_inputs *inputs = &merge->inputs;
    if (!pk_inputs_find(inputs, named, n_named, opts, err)) return false;
    // Every shard tells the kind from all the inputs, as its own may be bad, or none.
    if (!pk_detect_kind(inputs->files.items, inputs->contents.items, inputs->files.count,
                        opts->failure_mode == PK_FAIL_IF_ANY, kind, err))
        return false;
    return !opts->n_shards || pk_inputs_keep_shard(inputs, opts->shard, opts->n_shards, err);
}

static bool find_totals(const pk_merge *merge, uint64_t *totals, struct pk_error *err) {
    const struct pk_inputs *inputs = &merge->inputs;
    for (size_t i = 0; i < inputs->files.count; i++) {
        const char *path = inputs->files.items[i].path;
        const struct pk_str *content = inputs->contents.items ? &inputs->contents.items[i] : NULL;
        if (!(content && content->ptr) && !pk_is_rereadable(path))
            return pk_fail(err, PK_ERR_ARGUMENT, "%s: normalising reads each input twice; save it to a file",
                           path);
        // A bad input keeps a total of 0, and is reported when the inputs are added up.
        if (!merge->steps->total_of(merge, path, content, &totals[i], err) && !pk_loss_blames_input(err))
            return false;
        if (!pk_job_advance(&merge->job, i + 1, inputs->files.count, err)) return false;
    }
    return true;
}

static bool normalize(pk_merge *merge, struct pk_error *err) {
    size_t n_files = merge->inputs.files.count;
    uint64_t *totals = calloc(n_files + 1, sizeof *totals);
    if (!totals) return pk_fail_nomem(err);
    bool ok = find_totals(merge, totals, err);
    if (ok) ok = pk_normalize_weights(merge->inputs.files.items, totals, n_files, &merge->denominator, err);
    free(totals);
    return ok;
}

static bool start(pk_merge *merge, const struct pk_merge_input *named, size_t n_named, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    const char *mistake = find_mistake(opts, n_named);
    if (mistake) return pk_fail(err, PK_ERR_ARGUMENT, "%s", mistake);
    enum pk_profile_kind kind = opts->kind;
    if (!opts->watch && !find_inputs(merge, named, n_named, &kind, err)) return false;
    // A heap profile is merged with the counters, and written as a section beside them.
    merge->account.kind = kind == PK_PROFILE_SAMPLE ? PK_PROFILE_SAMPLE : PK_PROFILE_INSTR;
    merge->steps = kind == PK_PROFILE_SAMPLE ? &pk_sample_steps : &pk_instr_steps;
    merge->denominator = 1;
    if (!merge->steps->prepare(merge, err)) return false;
    if (opts->normalize) return normalize(merge, err);
    if (!opts->watch) return true;
    merge->watch = pk_watch_open(opts, &merge->instr_read, err);
    return merge->watch != NULL;
}

pk_merge *pk_merge_open(const struct pk_merge_input *inputs, size_t n_inputs,
                        const struct pk_merge_opts *opts, struct pk_error *err) {
    pk_merge *merge = calloc(1, sizeof *merge);
    if (!merge) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (copy_options(merge, opts, err) && start(merge, inputs, n_inputs, err)) return merge;
    pk_merge_close(merge);
    return NULL;
}

void pk_merge_close(pk_merge *merge) {
    if (!merge) return;
    pk_watch_close(merge->watch);
    pk_inputs_deinit(&merge->inputs);
    pk_instr_close(merge->instr);
    pk_sample_close(merge->samples);
    free(merge);
}

/* ---- Loss ---- */

static bool write_loss_report(const struct pk_merge_account *account, const char *path,
                              struct pk_error *err) {
    struct pk_output out;
    if (!pk_output_open(&out, path, err)) return false;
    struct pk_json json = {.out = &out.buf};
    pk_json_begin_object(&json);
    pk_json_text(pk_json_key(&json, "kind"), account->kind == PK_PROFILE_SAMPLE ? "sample" : "instr");
    pk_json_u64(pk_json_key(&json, "n_inputs"), account->loss.n_inputs);
    pk_json_u64(pk_json_key(&json, "n_left_out"), account->loss.n_left_out);
    pk_json_u64(pk_json_key(&json, "n_empty"), account->loss.n_empty);
    pk_json_u64(pk_json_key(&json, "input_bytes"), account->loss.input_bytes);
    pk_json_u64(pk_json_key(&json, "left_out_bytes"), account->loss.left_out_bytes);
    pk_json_u64(pk_json_key(&json, "n_conflicts"), account->n_conflicts);
    pk_json_end_object(&json);
    pk_put_char(&out.buf, '\n');
    return pk_output_commit(&out, err);
}

static bool judge_loss(pk_merge *merge, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    const struct pk_merge_loss *loss = &merge->account.loss;
    if (merge->lacks_total)
        return pk_fail(err, PK_ERR_LOSS,
                       "%s: it is the output too, so leaving it out would lose its counts; nothing was "
                       "written. To start afresh, empty it",
                       merge->inputs.total);
    if (opts->loss_report && !write_loss_report(&merge->account, opts->loss_report, err)) return false;
    // Like llvm-profdata, the default mode passes over empty files in silence.
    bool is_default = opts->failure_mode == PK_FAIL_IF_ANY && !opts->max_loss_percent;
    if (loss->n_left_out == 0 || is_default) return true;
    double percent = 100.0 * (double)loss->n_left_out / (double)loss->n_inputs;
    if (!opts->loss_report)
        pk_warn(pk_job_warner(&merge->job), PK_ERR_LOSS,
                "left out %s of %s inputs (%.3g%%, %s empty) and %s of %s bytes",
                pk_grouped(loss->n_left_out).text, pk_grouped(loss->n_inputs).text, percent,
                pk_grouped(loss->n_empty).text, pk_grouped(loss->left_out_bytes).text,
                pk_grouped(loss->input_bytes).text);
    if (!opts->max_loss_percent || percent <= *opts->max_loss_percent) return true;
    return pk_fail(err, PK_ERR_LOSS,
                   "%.3g%% of the inputs were left out, which is more than "
                   "the allowed percentage, %g; nothing was written",
                   percent, *opts->max_loss_percent);
}

/* ---- Running ---- */

static bool subtract(pk_merge *merge, const struct pk_merge_input *baseline, struct pk_error *err) {
    size_t n_unmatched = 0;
    if (!merge->steps->subtract(merge, baseline, &n_unmatched, err)) {
        pk_error_prefix(err, "cannot subtract %s", baseline->path);
        return false;
    }
    if (n_unmatched)
        pk_warn(pk_job_warner(&merge->job), PK_ERR_LOSS,
                "%s: %s of its functions are not subtracted, as the inputs lack them or have another hash",
                baseline->path, pk_grouped(n_unmatched).text);
    return true;
}

bool pk_merge_run(pk_merge *merge, struct pk_error *err) {
    const struct pk_merge_opts *opts = &merge->opts;
    const struct pk_kind_steps *steps = merge->steps;
    if (merge->state != PK_MERGE_OPEN) return pk_fail(err, PK_ERR_ARGUMENT, "the merge has already run");
    merge->state = PK_MERGE_FAILED;
    if (!pk_job_advance(&merge->job, 0, merge->inputs.files.count, err)) return false;
    if (!steps->add_up(merge, err)) return false;
    if (!judge_loss(merge, err)) return false;
    struct pk_fraction weight_unit = {1, merge->denominator};
    if (merge->denominator > 1 && !steps->scale(merge, weight_unit, err)) return false;
    for (size_t i = 0; i < opts->n_baselines; i++)
        if (!subtract(merge, &opts->baselines[i], err)) return false;
    if (opts->scale.numerator && !steps->scale(merge, opts->scale, err)) return false;
    if (!steps->finish(merge, err)) return false;
    merge->state = PK_MERGE_DONE;
    return true;
}

bool pk_merge_poll(pk_merge *merge, int64_t *delay_ms, struct pk_error *err) {
    *delay_ms = 0;
    if (!merge->watch || merge->state != PK_MERGE_OPEN)
        return pk_fail(err, PK_ERR_ARGUMENT, "the merge is not watching a directory");
    return pk_watch_poll(merge->watch, delay_ms, err);
}

bool pk_merge_write(pk_merge *merge, struct pk_error *err) {
    if (merge->state != PK_MERGE_DONE) return pk_fail(err, PK_ERR_ARGUMENT, "the merge has no result");
    if (!merge->opts.output) return pk_fail(err, PK_ERR_ARGUMENT, "the merge has no output");
    return merge->steps->write(merge, err);
}

size_t pk_merge_input_count(const pk_merge *merge) {
    return merge->inputs.files.count;
}

const struct pk_merge_input *pk_merge_input_at(const pk_merge *merge, size_t index) {
    return index < merge->inputs.files.count ? &merge->inputs.files.items[index] : NULL;
}

const struct pk_merge_account *pk_merge_account_of(const pk_merge *merge) {
    return &merge->account;
}

const pk_instr_profile *pk_merge_instr(const pk_merge *merge) {
    return merge->state == PK_MERGE_DONE ? merge->instr : NULL;
}

const pk_sample_profile *pk_merge_samples(const pk_merge *merge) {
    return merge->state == PK_MERGE_DONE ? merge->samples : NULL;
}
