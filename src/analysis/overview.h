/* A profile at a glance: how much of it is hot, what never ran, and what should make one doubt it. */
#ifndef PK_ANALYSIS_OVERVIEW_H
#define PK_ANALYSIS_OVERVIEW_H

#include "analysis/profile.h"

enum pk_finding_kind {
    PK_FINDING_EMPTY,            /* nothing ran */
    PK_FINDING_COVERAGE_ONLY,    /* the counters tell whether code ran, not how often */
    PK_FINDING_DOMINATED,        /* `count` counters or lines have nine tenths of the total */
    PK_FINDING_IMPOSSIBLE_COUNT, /* `count` functions have one that no real run reaches */
    PK_FINDING_IMPOSSIBLE_TOTAL, /* `count` functions have fewer samples than their inlinees */
    PK_N_FINDING_KINDS
};

struct pk_finding {
    bool applies;
    uint64_t count;
    struct pk_str example; /* a function's name, for the last three */
};

struct pk_idle_function {
    struct pk_str name;
    uint64_t n_counters; /* 0 in a sample profile */
};

struct pk_overview {
    struct pk_sample_thresholds thresholds;
    uint64_t n_counts; /* counters or lines that are not zero */
    size_t n_ran, n_hot;
    /* In a sample profile: the functions and listed symbols that have no samples. */
    PK_VEC(struct pk_idle_function) never_ran;
    struct pk_finding findings[PK_N_FINDING_KINDS];
};

/* Release the overview whatever the result. */
bool pk_overview_build(struct pk_overview *overview, const pk_profile *profile, struct pk_error *err);
void pk_overview_deinit(struct pk_overview *overview);

#endif
