/* A profile of either kind, as named functions with weights. */
#ifndef PK_ANALYSIS_PROFILE_H
#define PK_ANALYSIS_PROFILE_H

#include "base/error.h"
#include "base/map.h"
#include "base/num.h"
#include "base/vec.h"
#include "instr/record.h"
#include "profkit/analysis.h"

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

/* From 0 to 1, and 0 of nothing. */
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

/* Names have numbers: those of `samples`, or the indexes of the instrumented functions. */
size_t pk_profile_name_count(const pk_profile *profile);
struct pk_str pk_profile_name(const pk_profile *profile, uint32_t name);

/* False for standard input and pipes. */
bool pk_can_be_read_twice(const char *path);
/* Whether the record is of the pass that the profile shows. */
bool pk_profile_shows_record(const pk_profile *profile, const pk_instr_record *record);
/* The sum of its counters; 0 if they only mark it as hot or warm. */
uint64_t pk_record_weight(const pk_instr_record *record);
/* The sum of its inlinees' stored totals. */
uint64_t pk_sample_inlined_total(const pk_sample_function *function);
/* Its stored total, less that sum. */
uint64_t pk_sample_own_weight(const pk_sample_function *function);
/* "IR instrumentation", "samples with contexts" and so on. */
const char *pk_profile_description(const pk_profile *profile);

#endif
