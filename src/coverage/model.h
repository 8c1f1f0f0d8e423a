/* The evaluated coverage, as the files of this folder see it. Other folders use profkit/coverage.h. */
#ifndef PK_COVERAGE_MODEL_H
#define PK_COVERAGE_MODEL_H

#include "base/job.h"
#include "coverage/mappings.h"

/* From `line` up to the next run's, these enum pk_cov_exclusion bits apply. */
struct pk_cov_run {
    uint32_t line, exclusions;
};

struct pk_cov_source {
    struct pk_cov_file file;              /* first, so that a pointer to one is a pointer to the other */
    const struct pk_cov_function **users; /* the functions that have a part here */
    size_t n_users;
    size_t n_mismatched;     /* functions that are left out, and that no other build stands for */
    struct pk_cov_run *runs; /* from malloc, in rising order; none if nothing is excluded */
    size_t n_runs;
    bool is_used;   /* by some function, even one that is excluded */
    bool is_chosen; /* by the options; it is among the files only if it has users */
};

static inline const struct pk_cov_source *pk_cov_source_of(const struct pk_cov_file *file) {
    return (const struct pk_cov_source *)file;
}

/* What the profiles have for one record of the mappings. */
struct pk_cov_counts {
    uint64_t *counters; /* NULL if they lack its name and hash */
    uint8_t *bitmap;
    uint32_t n_counters, bitmap_size;
};

/* What is wrong with a record. Each kind gives one warning. */
enum pk_cov_problem {
    PK_COV_NO_PROBLEM,
    PK_COV_OTHER_HASH,
    PK_COV_OTHER_COUNTERS,
    PK_COV_BELOW_ZERO,
    PK_COV_SHARED_COUNTS,
    PK_COV_N_PROBLEMS
};

struct pk_cov {
    const pk_cov_mappings *mappings;
    struct pk_cov_source *sources; /* by the number of the path */
    PK_VEC(const struct pk_cov_file *) files;
    /* What the sources' lists point into, from malloc: names go to the arena while these are filled. */
    const struct pk_cov_function **listed;
    struct pk_cov_group *groups;
    struct pk_cov_summary totals;
    size_t n_chosen, n_mismatched; /* sources, and the sum of theirs */

    /* These three are indexed like the mappings' records. */
    struct pk_cov_function *evaluated; /* its `file` is NULL if the record is left out */
    uint8_t *problems;
    struct pk_cov_counts *counts; /* only until the functions are evaluated */

    PK_VEC(struct pk_cov_function *) functions;
    size_t n_read_chunks, n_names; /* the mappings' chunks of names, and their names that are known so far */
    bool needs_names, has_names, has_regions;
    bool has_one_byte_counters, has_function_filter;
    struct pk_arena arena;
};

static inline uint64_t pk_cov_position(uint32_t line, uint32_t column) {
    return (uint64_t)line << 32 | column;
}

static inline uint64_t pk_cov_start(struct pk_cov_span span) {
    return pk_cov_position(span.line, span.column);
}

static inline uint64_t pk_cov_end(struct pk_cov_span span) {
    return pk_cov_position(span.end_line, span.end_column);
}

#endif
