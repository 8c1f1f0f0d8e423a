/* Giving the records of a profile new names, hashes and counts. */
#ifndef PK_INSTR_REWRITE_H
#define PK_INSTR_REWRITE_H

#include "profkit/instr.h"

#define PK_NO_SITE UINT32_MAX

struct pk_instr_change {
    size_t index;       /* of the record; the profile's count of records adds one */
    struct pk_str name; /* empty to keep it. Call targets and traces follow. */
    /* NULL keeps the hash, the counters and the values. Otherwise a bitmap is left out. */
    const uint64_t *counters;
    uint32_t n_counters;
    uint64_t hash;
    uint32_t n_sites[PK_VALUE_KINDS];
    const uint32_t
        *old_sites[PK_VALUE_KINDS]; /* NULL, or whose values each site takes, none twice, or PK_NO_SITE */
};

/* No two records may end up with one name and hash. Pointers to records do not outlast this, and after a
 * failure the profile is fit only to be closed. */
bool pk_instr_rewrite(pk_instr_profile *profile, const struct pk_instr_change *changes, size_t n_changes,
                      struct pk_error *err);

struct pk_instr_hashed {
    struct pk_str name;
    uint64_t hash;
};

/* Has the profile written for the compiler of a build with this raw version and these functions. */
void pk_instr_retarget(pk_instr_profile *profile, uint32_t raw_version,
                       const struct pk_instr_hashed *functions, size_t n_functions);

#endif
