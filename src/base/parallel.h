/* The one way to use threads: a loop whose steps are shared out. */
#ifndef PK_BASE_PARALLEL_H
#define PK_BASE_PARALLEL_H

#include <stddef.h>

/* `worker` is below the thread count, and no two steps with the same one run at once. */
typedef void pk_step_fn(void *context, size_t step, unsigned worker);

/* `requested`, or with 0 the processors that this process may use; at least 1 and at most `n_steps`. */
unsigned pk_thread_count(unsigned requested, size_t n_steps);

/* Runs steps 0 to n_steps - 1, starting them in order, and returns when all are done. The caller is worker 0.
 * It cannot fail: where threads are not to be had, fewer do the work. */
void pk_parallel_for(unsigned n_threads, size_t n_steps, pk_step_fn *step, void *context);

/* The same, but after each step its worker also runs `finish`, and those calls come one at a time and in
 * order: the way to make an output in parallel and write it as it is made. */
void pk_parallel_in_order(unsigned n_threads, size_t n_steps, pk_step_fn *step, pk_step_fn *finish,
                          void *context);

#endif
