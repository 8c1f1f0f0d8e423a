/* The parts of a check. One for each kind of profile lists the stale functions, as edited or missing, and the
 * program's functions that the profile lacks. Then the two lists are paired, to find the likely causes. */
#ifndef PK_ANALYSIS_CHECK_CHECK_H
#define PK_ANALYSIS_CHECK_CHECK_H

#include "analysis/binaries.h"
#include "analysis/profile.h"
#include "profkit/check.h"

/* A function that only the program has. */
struct pk_newcomer {
    struct pk_str name;
    uint64_t hash;
    bool is_paired;
    bool has_common_hash; /* it has no branches, so its hash is that of any other such function */
};

/* How much of the samples of one function, with its hot inlinees, clang would apply. */
struct pk_coverage {
    struct pk_str name;
    uint64_t n_records, n_applied_records, samples, applied_samples;
};

struct pk_check {
    const pk_profile *profile;
    const char *binary_name; /* see pk_binaries_name */
    const char *first_binary;
    struct pk_check_totals totals;
    PK_VEC(struct pk_stale_function) stale;
    PK_VEC(struct pk_newcomer) newcomers;
    bool counts_coverage;
    PK_VEC(struct pk_coverage) coverage; /* by falling samples */
    struct pk_arena arena;
};

/* pk_check_open, which can also count coverage. That fails unless the samples are of lines without
 * contexts. */
pk_check *pk_check_run(const pk_profile *profile, const struct pk_binaries *binaries, bool counts_coverage,
                       struct pk_error *err);

/* Copies the name. False when memory is out. */
static inline bool pk_check_add_newcomer(pk_check *check, struct pk_newcomer newcomer) {
    newcomer.name = pk_arena_copy_str(&check->arena, newcomer.name);
    if (!newcomer.name.ptr) return false;
    return pk_vec_push(&check->newcomers, newcomer);
}

bool pk_check_instr(pk_check *check, const struct pk_binaries *binaries, struct pk_error *err);
bool pk_check_samples(pk_check *check, const struct pk_binaries *binaries, struct pk_error *err);
struct pk_sites;
bool pk_check_count_coverage(pk_check *check, const struct pk_sites *sites, struct pk_error *err);
/* False when memory is out. */
bool pk_check_find_causes(pk_check *check);

#endif
