/* Will a profile apply to a program? Compares the profile with a build of today's sources.
 *
 * For an instrumentation profile that is a build with the same instrumentation, whose records have the hashes
 * that the compiler will compute. For a sample profile it is a build with pseudo-probes, or with debug lines,
 * as the profile has. Structs that are handed out by pointer may gain fields at their end. */
#ifndef PROFKIT_CHECK_H
#define PROFKIT_CHECK_H

#include "profkit/analysis.h"

#ifdef __cplusplus
extern "C" {
#endif

/** Why the compiler will not use a function's counts. A move or a renaming is inferred from names and hashes.
 */
enum pk_stale_cause {
    PK_STALE_EDITED,  /**< its hash or checksum differs, or lines with samples have no code */
    PK_STALE_MOVED,   /**< its name differs only in what the build directory decides */
    PK_STALE_RENAMED, /**< one function that the profile lacks has its hash */
    PK_STALE_MISSING,
    /** The binary's coverage mapping names it, but the binary does not use it, and so has no counters for it.
     */
    PK_STALE_UNUSED,
    /** A few lines with samples have no code, and no line has shifted. The binary was probably optimised
     *  differently, as it is with the profile itself, and the compiler may still use those counts. */
    PK_STALE_OPTIMISED,
};

struct pk_stale_function {
    struct pk_str name;
    struct pk_str new_name; /**< in the program, if it moved or was renamed; empty if that is not certain */
    enum pk_stale_cause cause;
    uint64_t lost_weight;
    uint64_t hash, new_hash; /**< 0 if there is none */
    /** Records are lines or probes, with their inlined copies. An instrumented function is one. */
    uint64_t n_records, n_lost_records;
};

struct pk_check_totals {
    uint64_t weight, lost_weight;
    uint64_t n_records, n_lost_records;
    uint64_t n_functions; /**< in the profile */
    /** For probes: an estimate of the part of `lost_weight` that clang 19 and later win back by themselves.
     */
    uint64_t salvageable_weight;
};

struct pk_check_opts {
    /** `progress` counts binaries. */
    PK_OPTS_HEAD;
    /** More binaries that the profile has counts of, such as the program's shared libraries. */
    const char *const *other_binaries;
    size_t n_other_binaries;
    const char *architecture; /**< such as "arm64", to choose from a universal file; or NULL */
    PK_OPTS_TAIL;
};

typedef struct pk_check pk_check;

/** The profile must outlive the result, which the caller closes and any number of threads may read. Fails if
 *  the binary is not the kind of build that can tell. `opts` may be NULL. */
PK_API pk_check *pk_check_open(const pk_profile *profile, const char *binary_path,
                               const struct pk_check_opts *opts, struct pk_error *err);
PK_API void pk_check_close(pk_check *check);

PK_API const struct pk_check_totals *pk_check_get_totals(const pk_check *check);
PK_API size_t pk_check_stale_count(const pk_check *check);
/** By falling lost weight. NULL past the end. */
PK_API const struct pk_stale_function *pk_check_stale_at(const pk_check *check, size_t index);
/** The functions of the program that the profile lacks under any name. Samples cannot tell new code from cold
 *  code, so for them there are none. `ptr` is NULL past the end. */
PK_API size_t pk_check_unprofiled_count(const pk_check *check);
PK_API struct pk_str pk_check_unprofiled_at(const pk_check *check, size_t index);

#ifdef __cplusplus
}
#endif
#endif
