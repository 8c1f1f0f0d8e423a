/* A profile of either kind, as named functions with weights. */
#ifndef PK_ANALYSIS_PROFILE_H
#define PK_ANALYSIS_PROFILE_H

#include "base/error.h"
#include "base/map.h"
#include "base/num.h"
#include "base/vec.h"
#include "instr/instr.h"
#include "profkit/analysis.h"
#include "sample/inner.h"

struct pk_profile {
    char *path;
    pk_instr_profile *instr; /* one of these two is NULL */
    pk_sample_profile *samples;
    bool context_sensitive; /* which records of `instr` are weighed */
    bool has_md5_names;     /* of some function of `samples` */
    uint64_t weight;
    PK_VEC(struct pk_function) functions;
    struct pk_map by_hash; /* from a name's hash to the index of its function, plus one */
    uint32_t *by_name;     /* the same from the number of a name of `samples`; 0 if it is only called */
};

static inline uint64_t pk_weight_sum(uint64_t a, uint64_t b) {
    bool overflowed;
    return pk_add_saturating(a, b, &overflowed);
}

/* The part as a fraction of the whole, or 0 if the whole is 0. */
static inline double pk_share(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

/* NULL if absent. */
static inline const struct pk_function *pk_profile_find_hash(const pk_profile *profile, uint64_t name_hash) {
    uint64_t found = pk_map_get(&profile->by_hash, name_hash);
    return found ? &profile->functions.items[found - 1] : NULL;
}

/* The function that has a name of `samples`, as an index. A name that is only called has none. */
static inline size_t pk_profile_index_of(const pk_profile *profile, uint32_t sample_name) {
    return profile->by_name[sample_name] - 1;
}

static inline const struct pk_function *pk_profile_function_of(const pk_profile *profile,
                                                               uint32_t sample_name) {
    return &profile->functions.items[pk_profile_index_of(profile, sample_name)];
}

/* Reports refer to a name by its number. In a sample profile that is the number which sample/inner.h gives
 * it; in an instrumentation profile it is the index of its function. */
size_t pk_profile_name_count(const pk_profile *profile);
struct pk_str pk_profile_name(const pk_profile *profile, uint32_t name);

/* An instrumentation profile may hold the records of two passes, of which a pk_profile shows one. */
bool pk_profile_shows_record(const pk_profile *profile, const pk_instr_record *record);
/* "IR instrumentation", "samples with contexts" and so on. */
const char *pk_profile_description(const pk_profile *profile);

#endif
