/* profkit, with two changes to its parallel loops. Every thread is sure to get a step, however small the loop
 * or busy the machine, so that ThreadSanitizer has something to compare. And each loop that has several
 * threads prints its place in the source. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/parallel.h"
#include "divert.h"

void __sanitizer_symbolize_pc(void *address, const char *format, char *text, size_t size);

struct spread_loop {
    pk_step_fn *step, *finish;
    void *context;
    unsigned n_threads;
    atomic_size_t n_begun;
};

/* Relaxed, as any ordering here would hide races. */
static void step_together(void *context, size_t step, unsigned worker) {
    struct spread_loop *loop = context;
    atomic_fetch_add_explicit(&loop->n_begun, 1, memory_order_relaxed);
    while (atomic_load_explicit(&loop->n_begun, memory_order_relaxed) < loop->n_threads) usleep(100);
    loop->step(loop->context, step, worker);
}

static void finish_step(void *context, size_t step, unsigned worker) {
    struct spread_loop *loop = context;
    loop->finish(loop->context, step, worker);
}

static unsigned announce(unsigned n_threads, size_t n_steps, void *caller) {
    n_threads = pk_thread_count(n_threads, n_steps);
    if (n_threads == 1) return 1;
    char place[4096];
    __sanitizer_symbolize_pc(caller, "%s:%l", place, sizeof place);
    fprintf(stderr, "parallel loop at %s\n", place);
    return n_threads;
}

DIVERT(void, pk_parallel_for, (unsigned n_threads, size_t n_steps, pk_step_fn *step, void *context)) {
    struct spread_loop loop = {step, NULL, context, announce(n_threads, n_steps, __builtin_return_address(0)),
                               0};
    __real_pk_parallel_for(n_threads, n_steps, step_together, &loop);
}

// clang-format off
DIVERT(void, pk_parallel_in_order,
       (unsigned n_threads, size_t n_steps, pk_step_fn *step, pk_step_fn *finish, void *context)) {
    // clang-format on
    struct spread_loop loop = {step, finish, context,
                               announce(n_threads, n_steps, __builtin_return_address(0)), 0};
    __real_pk_parallel_in_order(n_threads, n_steps, step_together, finish_step, &loop);
}
