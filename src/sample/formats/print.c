/* Prints functions on all threads. Each step prints a run of them into its thread's buffer, and the buffers
 * are passed on in order. */
#include <errno.h>

#include "base/parallel.h"
#include "sample/formats/order.h"
#include "sample/visit.h"

enum {
    MAX_FETCHED_NAMES = 16 * PK_SAMPLE_FUNCTIONS_PER_STEP
};

struct print_worker {
    struct pk_buffer bytes;
    struct pk_arena scratch;
    size_t n_names;
    uint32_t names[MAX_FETCHED_NAMES]; /* that the step's functions use */
};

struct printing {
    const struct pk_sample_print_job *job;
    struct print_worker *workers;
    struct pk_buffer *out;
};

static size_t step_start(const struct pk_sample_print_job *job, size_t step) {
    return PK_MIN(step * PK_SAMPLE_FUNCTIONS_PER_STEP, job->n_functions);
}

static bool note_names(void *context, const pk_sample_function *function, unsigned ignored) {
    (void)ignored;
    struct print_worker *worker = context;
    __builtin_prefetch(function->context);
    if (function->targets.count >= MAX_FETCHED_NAMES - worker->n_names) return true;
    worker->names[worker->n_names++] = function->name;
    for (PK_SAMPLE_EACH(target, function->targets)) worker->names[worker->n_names++] = target->name;
    return true;
}

/* Printing goes depth first, and would wait for each list and name. This brings them into the cache. */
static void fetch(const struct pk_sample_print_job *job, size_t begin, size_t end,
                  struct print_worker *worker) {
    if (job->skips_lists) {
        for (size_t i = begin; i < end; i++) __builtin_prefetch(job->functions[i]->context);
        return;
    }
    worker->n_names = 0;
    pk_sample_visit(job->functions + begin, end - begin, 1, note_names, worker);
    const struct pk_str *texts = job->order->profile->names.strings.items;
    for (size_t i = 0; i < worker->n_names; i++) {
        uint32_t name = worker->names[i];
        __builtin_prefetch(&job->order->name_ranks[name]);
        if (job->numbers_names) continue;
        __builtin_prefetch(texts[name].ptr);
        __builtin_prefetch(texts[name].ptr + texts[name].len / 2);
        __builtin_prefetch(texts[name].ptr + texts[name].len);
    }
}

static void print_step(void *context, size_t step, unsigned worker_index) {
    const struct printing *printing = context;
    const struct pk_sample_print_job *job = printing->job;
    struct print_worker *worker = &printing->workers[worker_index];
    struct pk_sample_printer printer = {job->order, job->context, &worker->bytes, &worker->scratch};
    worker->bytes.size = 0;
    pk_arena_reset(&worker->scratch);
    size_t begin = step_start(job, step), end = step_start(job, step + 1);
    fetch(job, begin, end, worker);
    for (size_t i = begin; i < end; i++) {
        if (job->offsets) job->offsets[job->functions[i]->index] = worker->bytes.size;
        job->print(&printer, job->functions[i]);
    }
}

static void pass_on(void *context, size_t step, unsigned worker_index) {
    const struct printing *printing = context;
    const struct pk_sample_print_job *job = printing->job;
    const struct pk_buffer *bytes = &printing->workers[worker_index].bytes;
    for (size_t i = step_start(job, step); job->offsets && i < step_start(job, step + 1); i++)
        job->offsets[job->functions[i]->index] += pk_buffer_position(printing->out);
    if (bytes->failure) printing->out->failure = bytes->failure;
    pk_put(printing->out, bytes->bytes, bytes->size);
}

void pk_sample_print_all(const struct pk_sample_print_job *job, struct pk_buffer *out) {
    size_t n_steps = pk_sample_step_count(job->n_functions);
    unsigned n_threads = pk_thread_count(job->order->n_threads, n_steps);
    struct printing printing = {job, calloc(n_threads, sizeof *printing.workers), out};
    if (!printing.workers) {
        out->failure = ENOMEM;
        return;
    }
    pk_parallel_in_order(n_threads, n_steps, print_step, pass_on, &printing);
    for (unsigned i = 0; i < n_threads; i++) {
        pk_buffer_deinit(&printing.workers[i].bytes);
        pk_arena_deinit(&printing.workers[i].scratch);
    }
    free(printing.workers);
}
