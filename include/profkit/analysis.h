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

struct pk_profile_opts {
    PK_OPTS_HEAD;
    enum pk_profile_kind kind;
    /** Weigh the records of the second, context-sensitive instrumentation pass, and fail if there are none.
     *  Otherwise they are weighed only in a profile that has no others. */
    bool context_sensitive;
    struct pk_str content; /**< if set, these bytes are read in place of the file */
    PK_OPTS_TAIL;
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

/** The counts from which a compiler takes code as hot, and up to which it takes it as cold. */
PK_API bool pk_profile_thresholds(const pk_profile *profile, struct pk_sample_thresholds *thresholds,
                                  struct pk_error *err);

/* ---- Calls ---- */

/** The calls from one place to one callee, in all the contexts and inlined copies of the caller. */
struct pk_profiled_call {
    struct pk_str caller;
    struct pk_str callee; /**< its `ptr` is NULL for targets whose names the profile lacks */
    /** In an instrumentation profile, `line` is the number of the indirect call in its function, from 0. */
    struct pk_sample_location location;
    uint64_t count;
    uint64_t site_count; /**< of the calls from this place to any callee */
    bool is_indirect;    /**< samples suggest that where one place has several callees */
    bool marked_inline;  /**< the samples ask clang to inline the callee here */
    bool marked_promote; /**< it is frequent enough for clang to test for it and call it directly */
};

typedef struct pk_profiled_calls pk_profiled_calls;

/** Instrumentation records only indirect calls. The profile must outlive the result, which the caller
 *  closes. */
PK_API pk_profiled_calls *pk_profiled_calls_open(const pk_profile *profile, struct pk_error *err);
PK_API void pk_profiled_calls_close(pk_profiled_calls *calls);
PK_API size_t pk_profiled_calls_count(const pk_profiled_calls *calls);
/** The most frequent first. NULL past the end. */
PK_API const struct pk_profiled_call *pk_profiled_calls_at(const pk_profiled_calls *calls, size_t index);

/* ---- What changed ---- */

enum pk_change_kind {
    PK_CHANGE_NONE,
    PK_CHANGE_GREW,
    PK_CHANGE_SHRANK,
    PK_CHANGE_APPEARED,
    PK_CHANGE_VANISHED,
};

struct pk_change {
    const struct pk_function *before, *after; /**< one may be NULL */
    double share_change;                      /**< of its profile's weight, from -1 to 1 */
    enum pk_change_kind kind;
    bool hash_changed; /**< the counts of one profile do not fit the other's function */
};

/** There are none yet. */
struct pk_diff_opts {
    PK_OPTS_HEAD;
    PK_OPTS_TAIL;
};

typedef struct pk_diff pk_diff;

/** Pairs functions by name. Fails unless the profiles are of one kind. They must outlive the result, which
 *  the caller closes. `opts` may be NULL. */
PK_API pk_diff *pk_diff_open(const pk_profile *before, const pk_profile *after,
                             const struct pk_diff_opts *opts, struct pk_error *err);
PK_API void pk_diff_close(pk_diff *diff);
/** The share of the weight that moved between functions, from 0 to 1. All of a function's weight has moved if
 *  its hash changed. */
PK_API double pk_diff_distance(const pk_diff *diff);
PK_API size_t pk_diff_count(const pk_diff *diff);
/** The functions of `before` in its order, then those that appeared. NULL past the end. */
PK_API const struct pk_change *pk_diff_at(const pk_diff *diff, size_t index);

/* ---- Other tools' formats ---- */

enum pk_export_format {
    PK_EXPORT_PPROF,  /**< profile.proto, compressed with gzip */
    PK_EXPORT_FOLDED, /**< "main;parse;lex 120" on each line */
    PK_EXPORT_CSV,    /**< a row for each function */
};

struct pk_export_opts {
    PK_OPTS_HEAD;
    enum pk_export_format format;
    bool keep_mangled;
    PK_OPTS_TAIL;
};

/** The file appears whole or not at all; "-" is standard output. `opts` may be NULL. */
PK_API bool pk_profile_export(const pk_profile *profile, const char *path, const struct pk_export_opts *opts,
                              struct pk_error *err);

/* ---- The HTML report ---- */

struct pk_path_prefix; /* see repair.h */

struct pk_report_opts {
    /** `warn` hears of missing source files and of counts that have no line. The page says so too. */
    PK_OPTS_HEAD;
    const pk_profile *old;  /**< an earlier profile to compare with, or NULL */
    unsigned max_functions; /**< keep only the heaviest functions, for a smaller file; 0: all */
    bool keep_mangled;
    const char *binary_path;                      /**< the profiled program, for annotated source; or NULL */
    const struct pk_path_prefix *source_prefixes; /**< where its sources are now */
    size_t n_source_prefixes;
    const char *const *other_binaries; /**< beside `binary_path`, such as the program's shared libraries */
    size_t n_other_binaries;
    const char *architecture; /**< such as "arm64", to choose from a universal file; or NULL */
    PK_OPTS_TAIL;
};

/** Writes one page that needs no network, whole or not at all. `opts` may be NULL. */
PK_API bool pk_profile_report(const pk_profile *profile, const char *path, const struct pk_report_opts *opts,
                              struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
