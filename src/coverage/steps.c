#include "coverage/steps.h"

#include "base/parallel.h"
#include "os/thread.h"

struct loop {
    const struct pk_job *job;
    pk_cov_step_fn *step;
    void *context;
    struct pk_os_mutex lock;
    size_t n_steps, n_done, first_failed;
    struct pk_error *err;
};

static void run_step(void *context, size_t step, unsigned worker) {
    struct loop *loop = context;
    pk_os_lock(&loop->lock);
    bool is_needed = step < loop->first_failed;
    pk_os_unlock(&loop->lock);
    if (!is_needed) return;
    struct pk_error err;
    bool ok = loop->step(loop->context, step, worker, &err);
    pk_os_lock(&loop->lock);
    if (ok) ok = pk_job_advance(loop->job, ++loop->n_done, loop->n_steps, &err);
    if (!ok && step < loop->first_failed) {
        loop->first_failed = step;
        *loop->err = err;
    }
    pk_os_unlock(&loop->lock);
}

bool pk_cov_run_steps(const struct pk_job *job, size_t n_steps, pk_cov_step_fn *step, void *context,
                      struct pk_error *err) {
    struct loop loop = {job, step, context, .n_steps = n_steps, .first_failed = SIZE_MAX, .err = err};
    pk_parallel_for(job->n_threads, n_steps, run_step, &loop);
    return loop.first_failed == SIZE_MAX;
}
