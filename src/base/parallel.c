#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/num.h"

enum {
    MAX_THREADS = 256
};

struct loop {
    pk_step_fn *step;
    void *context;
    size_t n_steps;
    atomic_size_t next_step;
    atomic_uint next_worker;
};

static unsigned usable_processors(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (unsigned)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (unsigned)online : 1;
}

unsigned pk_thread_count(unsigned requested, size_t n_steps) {
    if (n_steps <= 1) return 1;
    size_t wanted = requested ? requested : usable_processors();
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

static void *run_worker(void *argument) {
    struct loop *loop = argument;
    run_steps(loop, atomic_fetch_add(&loop->next_worker, 1));
    return NULL;
}

void pk_parallel_for(unsigned n_threads, size_t n_steps, pk_step_fn *step, void *context) {
    struct loop loop = {.step = step, .context = context, .n_steps = n_steps, .next_worker = 1};
    pthread_t threads[MAX_THREADS];
    unsigned n_wanted = pk_thread_count(n_threads, n_steps) - 1, n_started = 0;
    while (n_started < n_wanted && pthread_create(&threads[n_started], NULL, run_worker, &loop) == 0)
        n_started++;
    run_steps(&loop, 0);
    while (n_started) pthread_join(threads[--n_started], NULL);
}

struct ordered_loop {
    pk_step_fn *step, *finish;
    void *context;
    pthread_mutex_t lock;
    pthread_cond_t progress;
    size_t n_finished;
};

static void run_ordered_step(void *context, size_t step, unsigned worker) {
    struct ordered_loop *loop = context;
    loop->step(loop->context, step, worker);
    pthread_mutex_lock(&loop->lock);
    while (loop->n_finished != step) pthread_cond_wait(&loop->progress, &loop->lock);
    loop->finish(loop->context, step, worker);
    loop->n_finished++;
    pthread_cond_broadcast(&loop->progress);
    pthread_mutex_unlock(&loop->lock);
}

void pk_parallel_in_order(unsigned n_threads, size_t n_steps, pk_step_fn *step, pk_step_fn *finish,
                          void *context) {
    struct ordered_loop loop = {step, finish, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                                0};
    pk_parallel_for(n_threads, n_steps, run_ordered_step, &loop);
}
