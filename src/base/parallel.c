#include "base/parallel.h"

#include <stdatomic.h>

#include "base/num.h"
#include "os/thread.h"

enum {
    MAX_THREADS = 256
};

struct loop {
    pk_step_fn *step;
    void *context;
    size_t n_steps;
    unsigned n_threads;
    atomic_size_t next_step;
};

struct worker {
    struct loop *loop;
    unsigned number;
    struct pk_os_thread thread;
};

unsigned pk_thread_count(unsigned requested, size_t n_steps) {
    if (n_steps <= 1) return 1;
    size_t wanted = requested ? requested : pk_os_processor_count();
    return (unsigned)PK_MIN(PK_MIN(wanted, n_steps), MAX_THREADS);
}

static void run_steps(struct loop *loop, unsigned worker) {
    for (;;) {
        // Relaxed, so that ThreadSanitizer does not take the steps to be ordered.
        size_t step = atomic_fetch_add_explicit(&loop->next_step, 1, memory_order_relaxed);
        if (step >= loop->n_steps) return;
        loop->step(loop->context, step, worker);
    }
}

/* Starting a thread takes tens of microseconds, so each worker starts two more, while steps are left. */
static void run_worker(void *argument) {
    const struct worker *self = argument;
    struct loop *loop = self->loop;
    struct worker started[2];
    unsigned n_started = 0;
    for (unsigned number = 2 * self->number + 1; n_started < 2 && number < loop->n_threads; number++) {
        if (atomic_load_explicit(&loop->next_step, memory_order_relaxed) >= loop->n_steps) break;
        struct worker *worker = &started[n_started];
        *worker = (struct worker){loop, number, {.run = run_worker, .context = worker}};
        if (!pk_os_thread_start(&worker->thread)) break;
        n_started++;
    }
    run_steps(loop, self->number);
    while (n_started) pk_os_thread_join(&started[--n_started].thread);
}

void pk_parallel_for(unsigned n_threads, size_t n_steps, pk_step_fn *step, void *context) {
    struct loop loop = {.step = step,
                        .context = context,
                        .n_steps = n_steps,
                        .n_threads = pk_thread_count(n_threads, n_steps)};
    run_worker(&(struct worker){.loop = &loop});
}

struct ordered_loop {
    pk_step_fn *step, *finish;
    void *context;
    struct pk_os_mutex lock;
    struct pk_os_condition progress;
    size_t n_finished;
};

static void run_ordered_step(void *context, size_t step, unsigned worker) {
    struct ordered_loop *loop = context;
    loop->step(loop->context, step, worker);
    pk_os_lock(&loop->lock);
    while (loop->n_finished != step) pk_os_wait(&loop->progress, &loop->lock);
    loop->finish(loop->context, step, worker);
    loop->n_finished++;
    pk_os_wake_all(&loop->progress);
    pk_os_unlock(&loop->lock);
}

void pk_parallel_in_order(unsigned n_threads, size_t n_steps, pk_step_fn *step, pk_step_fn *finish,
                          void *context) {
    struct ordered_loop loop = {.step = step, .finish = finish, .context = context};
    pk_parallel_for(n_threads, n_steps, run_ordered_step, &loop);
}
