/* The parts of a check. One for each kind of profile lists the stale functions, as edited or missing, and the
 * program's functions that the profile lacks. Then the two lists are paired, to find the likely causes. */
#ifndef PK_ANALYSIS_CHECK_CHECK_H
#define PK_ANALYSIS_CHECK_CHECK_H

#include "analysis/profile.h"
#include "profkit/check.h"

struct pk_newcomer {
    struct pk_str name;
    uint64_t hash;
    bool is_paired;
};

/* Of one function with its hot inlinees. */
struct pk_coverage {
    struct pk_str name;
    uint64_t n_records, n_applied_records, samples, applied_samples;
};

struct pk_check {
    const pk_profile *profile;
    const char *binary_path;
    struct pk_check_totals totals;
    PK_VEC(struct pk_stale_function) stale;
    PK_VEC(struct pk_newcomer) newcomers;
    bool counts_coverage;
    PK_VEC(struct pk_coverage) coverage; /* by falling samples */
    struct pk_arena arena;
};

/* pk_check_open, which can also count coverage. That fails unless the samples are of lines without
 * contexts. */
pk_check *pk_check_run(const pk_profile *profile, const char *binary_path, bool counts_coverage,
                       struct pk_error *err);

/* Copies the name. False when memory is out. */
static inline bool pk_check_add_newcomer(pk_check *check, struct pk_str name, uint64_t hash) {
    name = pk_arena_copy_str(&check->arena, name);
    return name.ptr && pk_vec_push(&check->newcomers, (struct pk_newcomer){name, hash, false});
}

bool pk_check_instr(pk_check *check, struct pk_error *err);
bool pk_check_samples(pk_check *check, struct pk_error *err);
struct pk_sites;
bool pk_check_count_coverage(pk_check *check, const struct pk_sites *sites, struct pk_error *err);
/* False when memory is out. */
bool pk_check_find_causes(pk_check *check);

#endif
