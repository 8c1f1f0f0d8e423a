/* Shares the inputs of a merge among threads, with the result of taking them one by one.
 *
 * Each thread reads and checks the next input, and leaves it in a ring of jobs. Whichever thread completes
 * the oldest job adds it, and any ready ones after it, to the profile. But an input that was read into
 * records is added by its own thread, which has to wait for that anyway, and has the records in its cache. */
#include "base/job.h"
#include "base/loss.h"
#include "base/parallel.h"
#include "base/read_ahead.h"
#include "instr/formats/read.h"
#include "instr/merging/raw_merge.h"
#include "instr/merging/resume.h"
#include "instr/model/name_sections.h"
#include "instr/running_sum.h"
#include "memprof/memprof.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/lock.h"

enum {
    /* Enough for the others to stay busy while one thread learns the names of a new binary. */
    JOBS_PER_THREAD = 32,
    MAX_LIVE_READS = 10,
};

enum job_kind {
    JOB_EMPTY,
    JOB_BAD,
    JOB_RAW,
    JOB_HEAP_RUN,
    JOB_RECORDS /* or a heap profile that is not raw */
};

struct job {
    bool ready;
    enum job_kind kind;
    uint64_t size_bytes;
    struct pk_raw_remainder remainder;
    struct pk_heap_run *run;
    /* These two belong to the worker that read the input, which waits until the job has been added. */
    struct pk_instr_file *file;
    struct pk_input *in;
    struct pk_error err;
};

struct worker {
    struct pk_input in;
    struct pk_raw_worker raw;
    struct pk_name_resolver resolver;
    struct pk_instr_file file;
};

struct merge {
    struct pk_accumulator acc;
    struct pk_layout_cache layouts;
    const struct pk_instalment *earlier;
    struct pk_merge_loss *loss;
    struct pk_read_ahead ahead;
    pk_correlator *correlator;
    pk_memprof *memprof;
    enum pk_impossible_counts impossible_counts;
    const struct pk_str *contents; /* by input, or NULL */
    struct pk_job caller;
    size_t n_inputs;
    struct worker *workers;
    struct job *jobs;
    size_t n_jobs;
    struct pk_error *err;

    struct pk_os_mutex first_read; /* guards the next one */
    bool has_read_indexed;

    struct pk_os_mutex lock; /* guards the rest, and each job's `ready` */
    struct pk_os_condition progress;
    size_t n_added;
    bool adding, failed;
};

static bool is_heap_profile(enum pk_filetype type) {
    return type == PK_FILE_MEMPROF_RAW || type == PK_FILE_MEMPROF_YAML;
}

/* The first indexed input is read alone. Others most likely have the same names, and would only hash them
 * again and contend for the table. Text is mostly parsing, and raw profiles share their names' work. */
static bool read_records(struct merge *merge, struct job *job) {
    bool is_alone = false;
    if (job->file->type == PK_FILE_INSTR_INDEXED) {
        pk_os_lock(&merge->first_read);
        is_alone = !merge->has_read_indexed;
        merge->has_read_indexed = true;
        if (!is_alone) pk_os_unlock(&merge->first_read);
    }
    bool ok = pk_instr_file_read(job->file, job->in, job->file->type, &job->err);
    if (is_alone) pk_os_unlock(&merge->first_read);
    return ok;
}

/* The lock is held. False if the merge has failed. */
static bool await_added(struct merge *merge, size_t n_inputs) {
    while (merge->n_added < n_inputs && !merge->failed) pk_os_wait(&merge->progress, &merge->lock);
    return !merge->failed;
}

/* Adding a run takes longer than parsing one, so parsing more than one ahead would only take memory. */
static enum job_kind read_heap_run(struct merge *merge, struct pk_input *in, size_t index, struct job *job) {
    pk_os_lock(&merge->lock);
    await_added(merge, index ? index - 1 : 0);
    pk_os_unlock(&merge->lock);
    job->run = pk_heap_run_open(in, &job->err);
    return job->run ? JOB_HEAP_RUN : JOB_BAD;
}

static enum job_kind read_input(struct merge *merge, struct worker *worker, size_t index, struct job *job) {
    const struct pk_merge_input *input = &merge->acc.inputs[index];
    struct pk_str content = merge->contents ? merge->contents[index] : (struct pk_str){0};
    enum pk_filetype type;
    bool opened = pk_input_open_content(&worker->in, input->path, content, &job->err);
    job->size_bytes = worker->in.size;
    if (!opened || !pk_filetype_of(&worker->in, &type, &job->err)) return JOB_BAD;
    if (type == PK_FILE_EMPTY) return JOB_EMPTY;
    if (type == PK_FILE_INSTR_RAW) {
        enum pk_raw_result result =
            pk_raw_sum_file(&worker->raw, &worker->in, pk_input_weight(input), &job->remainder, &job->err);
        if (result != PK_RAW_UNSUITED) return result == PK_RAW_SUMMED ? JOB_RAW : JOB_BAD;
    }
    if (type == PK_FILE_MEMPROF_RAW && merge->memprof) return read_heap_run(merge, &worker->in, index, job);
    job->in = &worker->in;
    job->file = &worker->file;
    pk_instr_file_reset(job->file);
    job->file->type = type;
    if (is_heap_profile(type)) return JOB_RECORDS;
    return read_records(merge, job) ? JOB_RECORDS : JOB_BAD;
}

/* An input with both counters and a heap profile is added whole or not at all. */
static enum pk_outcome add_records(struct merge *merge, struct job *job) {
    struct pk_accumulator *acc = &merge->acc;
    struct pk_instr_file *file = job->file;
    bool has_counters = !is_heap_profile(file->type);
    bool has_heap = !has_counters || (file->type == PK_FILE_INSTR_INDEXED && file->flags & PK_INSTR_MEMPROF);
    if (!has_counters && !merge->memprof) {
        pk_fail_foreign(&job->err, file->type, "an instrumentation profile");
        return PK_REFUSED;
    }
    if (has_heap && !merge->memprof)
        pk_warn(acc->warner, PK_ERR_LOSS, "%s: its heap profile is left out", acc->inputs[acc->input].path);
    if (!has_heap || !merge->memprof) return pk_accumulator_add_file(acc, file, &job->err);

    enum pk_outcome outcome = PK_ADDED;
    if (!pk_heap_read(merge->memprof, job->in, file->type, file->memprof_offset, merge->caller.n_threads,
                      &job->err))
        outcome = PK_REFUSED;
    if (outcome == PK_ADDED && has_counters) outcome = pk_accumulator_add_file(acc, file, &job->err);
    if (outcome == PK_ADDED && !pk_heap_commit(merge->memprof, &job->err)) outcome = PK_FAILED;
    pk_input_deinit(job->in); // or each thread would keep room for a whole heap profile
    return outcome;
}

static enum pk_outcome add_heap_run(struct merge *merge, struct job *job) {
    bool is_read = pk_heap_read_run(merge->memprof, job->run, &job->err);
    pk_heap_run_close(job->run);
    job->run = NULL;
    if (!is_read) return PK_REFUSED;
    return pk_heap_commit(merge->memprof, &job->err) ? PK_ADDED : PK_FAILED;
}

/* Whether a running program may be changing the file. profkit's runtime holds a lock on the file that it
 * counts into, and a program that has just ended may have grown the file since it was opened. */
static bool is_live(const struct pk_input *in) {
    if (!in->is_open || strcmp(in->path, "-") == 0) return false;
    struct pk_os_status now;
    if (!pk_os_status_of(in->fd, &now) || now.kind != PK_OS_REGULAR) return false;
    return now.size_bytes > in->size || pk_os_is_write_locked(in->fd);
}

/* A running program's file can change its shape during a read. That has added nothing, so it can be tried
 * again. */
static enum job_kind read_until_steady(struct merge *merge, struct worker *worker, size_t index,
                                       struct job *job) {
    for (int attempt = 1;; attempt++) {
        enum job_kind kind = read_input(merge, worker, index, job);
        if (kind != JOB_BAD || attempt == MAX_LIVE_READS) return kind;
        if (!pk_loss_blames_input(&job->err) || !is_live(&worker->in)) return kind;
        pk_raw_remainder_clear(&job->remainder, &merge->layouts);
        pk_os_sleep_ms(attempt);
    }
}

static enum pk_outcome add_by_kind(struct merge *merge, struct job *job) {
    switch (job->kind) {
    case JOB_RAW: return pk_raw_add_remainder(&merge->acc, &merge->layouts, &job->remainder, &job->err);
    case JOB_HEAP_RUN: return add_heap_run(merge, job);
    case JOB_RECORDS: return add_records(merge, job);
    case JOB_EMPTY: return PK_ADDED;
    default: return PK_REFUSED;
    }
}

/* False if the merge cannot go on. */
static bool add_job(struct merge *merge, struct job *job, size_t index) {
    struct pk_accumulator *acc = &merge->acc;
    acc->input = (uint32_t)index;
    enum pk_outcome outcome = add_by_kind(merge, job);
    if (outcome == PK_REFUSED && !pk_loss_blames_input(&job->err)) outcome = PK_FAILED;

    struct pk_warner warner = acc->warner;
    if (outcome == PK_REFUSED && merge->earlier->leave_out) {
        merge->earlier->leave_out(merge->earlier->context, index, &job->err);
        warner.warn = NULL;
    }
    if (outcome != PK_ADDED) pk_error_prefix(&job->err, "%s", acc->inputs[index].path);
    if (outcome == PK_FAILED) {
        *merge->err = job->err;
        return false;
    }
    pk_loss_count(merge->loss, job->size_bytes, outcome == PK_ADDED ? NULL : &job->err, warner);
    pk_raw_remainder_clear(&job->remainder, &merge->layouts);
    pk_raw_add_evicted_sums(acc, &merge->layouts);
    return pk_job_advance(&merge->caller, index + 1, merge->n_inputs, merge->err);
}

/* The lock is held, except while a job is added. */
static void add_ready_jobs(struct merge *merge) {
    if (merge->adding) return;
    merge->adding = true;
    while (!merge->failed) {
        size_t index = merge->n_added;
        struct job *job = &merge->jobs[index % merge->n_jobs];
        if (!job->ready) break;
        pk_os_unlock(&merge->lock);
        bool ok = add_job(merge, job, index);
        pk_os_lock(&merge->lock);
        job->ready = false;
        merge->n_added++;
        merge->failed = !ok;
        pk_os_wake_all(&merge->progress);
    }
    merge->adding = false;
}

/* The lock is held. Whether the thread that read this input is likely to get another without a wait. */
static bool has_more_to_read(const struct merge *merge, size_t index) {
    size_t likely_next = index + merge->layouts.n_workers;
    return likely_next < merge->n_inputs && likely_next < merge->n_added + merge->n_jobs;
}

static void take_input(void *context, size_t index, unsigned worker) {
    struct merge *merge = context;
    pk_os_lock(&merge->lock);
    bool has_room = await_added(merge, index < merge->n_jobs ? 0 : index - merge->n_jobs + 1);
    pk_os_unlock(&merge->lock);
    if (!has_room) return;

    if (!merge->contents) pk_read_ahead(&merge->ahead, index);
    struct job *job = &merge->jobs[index % merge->n_jobs];
    enum job_kind kind = job->kind = read_until_steady(merge, &merge->workers[worker], index, job);

    pk_os_lock(&merge->lock);
    if (kind == JOB_RECORDS) await_added(merge, index);
    job->ready = true;
    add_ready_jobs(merge);
    bool is_busy = has_more_to_read(merge, index);
    pk_os_unlock(&merge->lock);
    // Helping needs room for a chunk of names, which can be megabytes, so only an idle thread does it.
    if (!is_busy) pk_name_table_help(merge->layouts.names);
}

static void init_worker(struct merge *merge, struct worker *worker) {
    worker->raw = (struct pk_raw_worker){.cache = &merge->layouts, .correlator = merge->correlator};
    worker->resolver.table = merge->layouts.names;
    worker->file.resolver = &worker->resolver;
    worker->file.correlator = merge->correlator;
    worker->file.impossible_counts = merge->impossible_counts;
}

static void deinit_worker(struct worker *worker) {
    pk_input_deinit(&worker->in);
    pk_raw_worker_deinit(&worker->raw);
    pk_name_resolver_deinit(&worker->resolver);
    pk_instr_file_deinit(&worker->file);
}

static bool run(struct merge *merge, unsigned n_threads) {
    size_t n_inputs = merge->n_inputs;
    merge->layouts.names = &merge->acc.profile->names;
    // With fewer inputs than threads, the rest help with the inputs' names.
    merge->layouts.names->n_spare_threads =
        pk_thread_count(merge->caller.n_threads, SIZE_MAX) / n_threads - 1;
    merge->n_jobs = n_threads == 1 ? 1 : PK_MIN(n_inputs, (size_t)n_threads * JOBS_PER_THREAD);
    merge->jobs = calloc(merge->n_jobs, sizeof *merge->jobs);
    merge->workers = calloc(n_threads, sizeof *merge->workers);
    if (merge->jobs && merge->workers) {
        for (unsigned i = 0; i < n_threads; i++) init_worker(merge, &merge->workers[i]);
        pk_parallel_for(n_threads, n_inputs, take_input, merge);
        for (size_t i = 0; i < merge->n_jobs; i++) {
            pk_raw_remainder_clear(&merge->jobs[i].remainder, &merge->layouts);
            pk_heap_run_close(merge->jobs[i].run);
        }
        for (unsigned i = 0; i < n_threads; i++) deinit_worker(&merge->workers[i]);
        pk_raw_add_all_sums(&merge->acc, &merge->layouts, merge->caller.n_threads);
    } else {
        merge->failed = !pk_fail_nomem(merge->err);
    }
    if (merge->correlator) merge->correlator->report(merge->correlator->context, merge->acc.warner);
    free(merge->jobs);
    free(merge->workers);
    return !merge->failed;
}

pk_instr_profile *pk_instr_merge_more(const struct pk_instalment *earlier,
                                      const struct pk_merge_input *inputs, size_t n_inputs,
                                      const struct pk_instr_merge_opts *opts, struct pk_error *err) {
    unsigned n_threads = pk_thread_count(opts->n_threads, n_inputs);
    struct pk_merge_loss own_loss;
    struct merge merge = {.layouts = {.n_workers = n_threads},
                          .ahead = PK_READ_AHEAD_INIT(inputs, n_inputs),
                          .correlator = opts->correlator,
                          .memprof = opts->memprof,
                          .impossible_counts = opts->failure_mode == PK_FAIL_IF_ANY ? PK_IMPOSSIBLE_REFUSE
                                                                                    : PK_IMPOSSIBLE_DROP,
                          .contents = opts->contents,
                          .caller = pk_job_of(opts),
                          .n_inputs = n_inputs,
                          .earlier = earlier,
                          .loss = opts->loss ? opts->loss : &own_loss,
                          .err = err};
    *merge.loss = earlier->loss;
    if (!pk_accumulator_init(&merge.acc, inputs, opts, err)) {
        pk_instr_close(earlier->sum);
        return NULL;
    }
    bool ok = true;
    if (earlier->sum) ok = pk_accumulator_resume(&merge.acc, earlier->sum, earlier->sum_name, err);
    if (ok) ok = run(&merge, n_threads);
    if (ok && !earlier->leave_out) ok = pk_loss_is_tolerated(merge.loss, opts->failure_mode, err);
    return pk_accumulator_finish(&merge.acc, ok, err);
}

pk_instr_profile *pk_instr_merge(const struct pk_merge_input *inputs, size_t n_inputs,
                                 const struct pk_instr_merge_opts *given_opts, struct pk_error *err) {
    struct pk_instr_merge_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    if (opts.loss) *opts.loss = (struct pk_merge_loss){0};
    if ((unsigned)opts.failure_mode > PK_FAIL_NEVER) {
        pk_error_set(err, PK_ERR_ARGUMENT, "there is no failure mode %u", (unsigned)opts.failure_mode);
        return NULL;
    }
    if (n_inputs > UINT32_MAX) {
        pk_error_set(err, PK_ERR_LIMIT, "more than 4 billion inputs");
        return NULL;
    }
    return pk_instr_merge_more(&(struct pk_instalment){0}, inputs, n_inputs, &opts, err);
}

static void keep_problem(void *context, size_t input, const struct pk_error *problem) {
    (void)input;
    *(struct pk_error *)context = *problem;
}

pk_instr_profile *pk_instr_open(const char *path, const struct pk_instr_open_opts *given_opts,
                                struct pk_error *err) {
    struct pk_instr_open_opts opts;
    if (!pk_opts_copy(&opts, sizeof opts, given_opts, err)) return NULL;
    struct pk_merge_loss loss;
    struct pk_instr_merge_opts merge_opts = {.warn = opts.warn,
                                             .progress = opts.progress,
                                             .cancel = opts.cancel,
                                             .warn_context = opts.warn_context,
                                             .contents = &opts.content,
                                             .correlator = opts.correlator,
                                             .n_threads = 1,
                                             .loss = &loss,
                                             .max_traces = PK_NONE - 1,
                                             .max_trace_length = PK_NONE - 1};
    struct pk_instalment only = {.leave_out = keep_problem, .context = err};
    pk_instr_profile *profile =
        pk_instr_merge_more(&only, &(struct pk_merge_input){path, 1}, 1, &merge_opts, err);
    if (!profile || loss.n_left_out == 0) return profile;
    pk_instr_close(profile);
    if (loss.n_empty) pk_error_set(err, PK_ERR_FOREIGN, PK_EMPTY_PROFILE_MESSAGE);
    pk_error_prefix(err, "%s", path);
    return NULL;
}
