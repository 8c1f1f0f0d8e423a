/* Prints functions on all threads. Each step prints a run of them into a buffer of its own, and the buffers
 * are passed on in order. */
#include <errno.h>

#include "base/parallel.h"
#include "sample/formats/order.h"
#include "sample/model.h"

enum {
    FUNCTIONS_PER_STEP = 128,
    STEPS_PER_THREAD = 8, /* in one round, after which the bytes are passed on and the buffers used again */
};

struct print_step {
    struct pk_buffer bytes;
    struct pk_arena scratch;
    char own_cache_line[64];
};

struct print_round {
    const struct pk_sample_print_job *job;
    struct print_step *steps;
    size_t first_step;
};

static size_t step_start(const struct print_round *round, size_t step) {
    return PK_MIN((round->first_step + step) * FUNCTIONS_PER_STEP, round->job->n_functions);
}

static void print_step(void *context, size_t index, unsigned worker) {
    (void)worker;
    const struct print_round *round = context;
    const struct pk_sample_print_job *job = round->job;
    struct print_step *step = &round->steps[index];
    struct pk_sample_printer printer = {job->order, job->context, &step->bytes, &step->scratch};
    step->bytes.size = 0;
    pk_arena_reset(&step->scratch);
    for (size_t i = step_start(round, index); i < step_start(round, index + 1); i++) {
        pk_sample_prefetch_ahead(job->functions + i, job->n_functions - i);
        if (job->offsets) job->offsets[job->functions[i]->index] = step->bytes.size;
        job->print(&printer, job->functions[i]);
    }
}

static void pass_on(const struct print_round *round, size_t index, struct pk_buffer *out) {
    const struct pk_sample_print_job *job = round->job;
    const struct pk_buffer *bytes = &round->steps[index].bytes;
    for (size_t i = step_start(round, index); job->offsets && i < step_start(round, index + 1); i++)
        job->offsets[job->functions[i]->index] += pk_buffer_position(out);
    if (bytes->failure) out->failure = bytes->failure;
    pk_put(out, bytes->bytes, bytes->size);
}

void pk_sample_print_all(const struct pk_sample_print_job *job, struct pk_buffer *out) {
    size_t n_steps = (job->n_functions + FUNCTIONS_PER_STEP - 1) / FUNCTIONS_PER_STEP;
    unsigned n_threads = pk_thread_count(job->n_threads, n_steps);
    size_t per_round = n_threads == 1 ? 1 : (size_t)n_threads * STEPS_PER_THREAD;
    struct print_round round = {.job = job, .steps = calloc(per_round, sizeof *round.steps)};
    if (!round.steps) {
        out->failure = ENOMEM;
        return;
    }
    for (; round.first_step < n_steps && !out->failure; round.first_step += per_round) {
        size_t n_now = PK_MIN(per_round, n_steps - round.first_step);
        pk_parallel_for(n_threads, n_now, print_step, &round);
        for (size_t i = 0; i < n_now; i++) pass_on(&round, i, out);
    }
    for (size_t i = 0; i < per_round; i++) {
        pk_buffer_deinit(&round.steps[i].bytes);
        pk_arena_deinit(&round.steps[i].scratch);
    }
    free(round.steps);
}
