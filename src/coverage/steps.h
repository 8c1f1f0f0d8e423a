/* A parallel loop whose steps can fail. */
#ifndef PK_COVERAGE_STEPS_H
#define PK_COVERAGE_STEPS_H

#include "base/job.h"

/* `worker` is below pk_thread_count(job->n_threads, n_steps). */
typedef bool pk_cov_step_fn(void *context, size_t step, unsigned worker, struct pk_error *err);

/* Reports progress, and stops after a failure. The error is that of the first step that failed. */
bool pk_cov_run_steps(const struct pk_job *job, size_t n_steps, pk_cov_step_fn *step, void *context,
                      struct pk_error *err);

#endif
