/* The binaries that a profile is compared with: a program, and perhaps its shared libraries. */
#ifndef PK_ANALYSIS_BINARIES_H
#define PK_ANALYSIS_BINARIES_H

#include "base/job.h"
#include "object/object.h"

/* Borrows its strings. */
struct pk_binaries {
    const char *first;
    const char *const *others;
    size_t n_others;
    const char *architecture; /* for universal files, or NULL */
    struct pk_job job;
};

static inline size_t pk_binary_count(const struct pk_binaries *binaries) {
    return binaries->n_others + 1;
}

static inline const char *pk_binary_path(const struct pk_binaries *binaries, size_t index) {
    return index == 0 ? binaries->first : binaries->others[index - 1];
}

/* Reports that work on a binary starts. Fails if the caller has cancelled. */
static inline bool pk_binary_begin(const struct pk_binaries *binaries, size_t index, struct pk_error *err) {
    return pk_job_advance(&binaries->job, index, pk_binary_count(binaries), err);
}

static inline struct pk_object *pk_binary_open(const struct pk_binaries *binaries, size_t index,
                                               struct pk_error *err) {
    if (!pk_binary_begin(binaries, index, err)) return NULL;
    struct pk_object_opts opts = {.architecture = binaries->architecture};
    return pk_object_open(pk_binary_path(binaries, index), &opts, err);
}

/* For messages: "app", or "app and 2 more". */
struct pk_binaries_name {
    char text[1024];
};
struct pk_binaries_name pk_binaries_name(const struct pk_binaries *binaries);

#endif
