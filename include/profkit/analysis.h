/* Explaining a profile of either kind.
 *
 * A pk_profile shows an instrumentation or a sample profile as named functions with weights. It never changes
 * once made, so any number of threads may use it at once. What it hands out lives until it is closed. Structs
 * that are handed out by pointer may gain fields at their end. Weights saturate at UINT64_MAX. */
#ifndef PROFKIT_ANALYSIS_H
#define PROFKIT_ANALYSIS_H

#include "profkit/instr.h"
#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Functions and their weights ---- */

typedef struct pk_profile pk_profile;

enum pk_profile_kind {
    PK_PROFILE_DETECT, /**< by the file's first bytes; a pipe is taken as PK_PROFILE_INSTR */
    PK_PROFILE_INSTR,
    PK_PROFILE_SAMPLE,
};

struct pk_profile_opts {
    size_t size;
    enum pk_profile_kind kind;
    /** Weigh the records of the second, context-sensitive instrumentation pass, and fail if there are none.
     *  Otherwise they are weighed only in a profile that has no others. */
    bool context_sensitive;
    pk_warn_fn *warn;
    void *warn_context;
};

/** All that a profile says of one name: all its hashes, contexts and inlined copies. */
struct pk_function {
    struct pk_str name;
    uint64_t name_hash; /**< the MD5 that the name has or stands for */
    /** The sum of its counters, or the samples of its own code, wherever that was inlined. The weights of all
     *  functions add up to the profile's. */
    uint64_t weight;
    uint64_t inclusive_weight; /**< with the samples of what was inlined into it */
    uint64_t max_count;        /**< of one counter or line; compilers judge hotness by it */
    uint64_t entry_count;      /**< how often it was entered; 0 unless pk_profile_has_entry_counts */
    uint64_t hash;             /**< the function hash of its heaviest record, or its probe checksum, or 0 */
};

/** Reads a profile of any format; "-" is standard input. `opts` may be NULL. The caller closes the result. */
PK_API pk_profile *pk_profile_open(const char *path, const struct pk_profile_opts *opts,
                                   struct pk_error *err);
PK_API void pk_profile_close(pk_profile *profile);

/** The profile in full. Exactly one of the two is not NULL. */
PK_API const pk_instr_profile *pk_profile_instr(const pk_profile *profile);
PK_API const pk_sample_profile *pk_profile_samples(const pk_profile *profile);

PK_API uint64_t pk_profile_weight(const pk_profile *profile);
/** IR instrumentation has none, unless it was told to count entries first. */
PK_API bool pk_profile_has_entry_counts(const pk_profile *profile);
PK_API size_t pk_profile_function_count(const pk_profile *profile);
/** In an order that depends only on the file. NULL past the end. */
PK_API const struct pk_function *pk_profile_function_at(const pk_profile *profile, size_t index);
/** By the name as it is in the file, or by a name whose MD5 is there. NULL if absent. */
PK_API const struct pk_function *pk_profile_find(const pk_profile *profile, struct pk_str name);

#ifdef __cplusplus
}
#endif
#endif
