#include "base/job.h"

#include <string.h>

static bool check_not_cancelled(const struct pk_job *job, struct pk_error *err) {
    if (job->cancel && job->cancel(job->warn_context)) return pk_fail(err, PK_ERR_CANCELLED, "cancelled");
    return true;
}

struct pk_job pk_job_of(const void *opts) {
    struct pk_job job;
    memcpy(&job, opts, sizeof job);
    return job;
}

bool pk_opts_copy(void *known, size_t known_size, const void *given, struct pk_error *err) {
    memset(known, 0, known_size);
    if (!given) return true;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size)
        return pk_fail(err, PK_ERR_ARGUMENT, "the options' size is not set; set it to sizeof the struct");
    for (size_t i = known_size; i < given_size; i++)
        if (((const char *)given)[i])
            return pk_fail(err, PK_ERR_UNSUPPORTED, "an option needs a newer libprofkit than " PK_VERSION);
    memcpy(known, given, given_size < known_size ? given_size : known_size);
    struct pk_job job = pk_job_of(known);
    return check_not_cancelled(&job, err);
}

bool pk_job_advance(const struct pk_job *job, uint64_t done, uint64_t total, struct pk_error *err) {
    if (job->progress) job->progress(job->warn_context, done, total);
    return check_not_cancelled(job, err);
}
