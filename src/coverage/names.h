/* The functions' names, which the mappings know only by their MD5, and the warnings that need them. */
#ifndef PK_COVERAGE_NAMES_H
#define PK_COVERAGE_NAMES_H

#include "coverage/model.h"

/* Names every record, chosen or not, unless that is done already. */
bool pk_cov_find_names(pk_cov *cov, const struct pk_job *job, struct pk_error *err);

/* Gives one warning for each kind of problem that some record has. */
bool pk_cov_warn_of_problems(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err);

typedef bool pk_cov_task_fn(void *context, struct pk_error *err);

/* Runs a task that has work for only one thread. Until it ends, the other threads get on with the names, if
 * the coverage needs them, so the task must use neither them nor the coverage's arena. Only pk_cov_find_names
 * completes them, and reports what is wrong with them. */
bool pk_cov_run_beside_names(pk_cov *cov, unsigned n_threads, pk_cov_task_fn *task, void *context,
                             struct pk_error *err);

#endif
