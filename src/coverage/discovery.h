/* Finds the programs and libraries that wrote some raw profiles, which do not hold their paths. */
#ifndef PK_COVERAGE_DISCOVERY_H
#define PK_COVERAGE_DISCOVERY_H

#include "base/buffer.h"
#include "base/intern.h"
#include "base/job.h"
#include "profkit/instr.h"

/* A zeroed struct can be released. */
struct pk_discovery {
    PK_VEC(const char *) binaries; /* found so far, one for each build */
    size_t n_missing_builds;       /* build ids that no binary has yet */
    size_t n_missing_functions;    /* of profiles without a build id, that no binary has yet */

    /* Private. */
    struct pk_interner build_ids;
    PK_VEC(const struct pk_merge_input *)
    build_profiles; /* for each build id, the first profile that has it */
    bool *is_build_found;
    pk_instr_profile *anonymous; /* the sum of the profiles without a build id, or NULL */
    bool *is_function_found;
    struct pk_map visited;
    struct pk_arena arena;
};

/* The profiles are borrowed. */
bool pk_discovery_init(struct pk_discovery *discovery, const struct pk_merge_input *profiles,
                       size_t n_profiles, struct pk_error *err);
void pk_discovery_deinit(struct pk_discovery *discovery);

static inline bool pk_discovery_is_complete(const struct pk_discovery *discovery) {
    return discovery->n_missing_builds == 0 && discovery->n_missing_functions == 0;
}

/* Looks at a file, or at up to `max_entries` files and folders below a folder. What is absent, unreadable or
 * already seen is passed over. */
bool pk_discovery_search(struct pk_discovery *discovery, const char *path, size_t max_entries,
                         struct pk_error *err);

/* Writes a line, after a line end, for each of the first few binaries that are not found. A profile knows
 * nothing of a binary that a user would recognise but the names of its functions. */
bool pk_discovery_describe_missing(const struct pk_discovery *discovery, struct pk_buffer *out,
                                   struct pk_error *err);

#endif
