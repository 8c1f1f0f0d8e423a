/* The options that every public call shares (PK_OPTS_HEAD): threads, warnings, progress and cancelling. */
#ifndef PK_BASE_JOB_H
#define PK_BASE_JOB_H

#include "base/error.h"

/* A zeroed job uses every processor, reports nothing and is never cancelled. */
struct pk_job {
    PK_OPTS_HEAD;
};

/* Copies a caller's option struct, which may be NULL or from an older release, over `known`, and zeroes the
 * rest. Fails if a struct from a newer release sets a field that this release lacks, or if the caller has
 * already cancelled. Every public function that takes options starts with this. */
bool pk_opts_copy(void *known, size_t known_size, const void *given, struct pk_error *err);

/* The shared fields of an option struct that pk_opts_copy has filled. */
struct pk_job pk_job_of(const void *opts);

/* Starts the options of an inner call with the job's threads and callbacks:
 * `struct pk_x_opts opts = {.size = sizeof opts, PK_JOB_FIELDS(job), .other = 1};`. `job` points to a pk_job
 * or to any option struct. */
#define PK_JOB_FIELDS(job)                                                                                   \
    .n_threads = (job)->n_threads, .warn = (job)->warn, .progress = (job)->progress,                         \
    .cancel = (job)->cancel, .warn_context = (job)->warn_context

static inline struct pk_warner pk_job_warner(const struct pk_job *job) {
    return (struct pk_warner){job->warn, job->warn_context};
}

/* Reports progress, and fails with PK_ERR_CANCELLED if the caller wants to stop. `total` is 0 if it is not
 * known. Calls for one job must not overlap. */
bool pk_job_advance(const struct pk_job *job, uint64_t done, uint64_t total, struct pk_error *err);

#endif
