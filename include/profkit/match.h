/* Carrying a profile over to a later version of its program.
 *
 * The result is an ordinary profile of the same kind and format. Where it is not clear what became of a
 * function, its records stay as they were. Structs that are handed out by pointer may gain fields at their
 * end. */
#ifndef PROFKIT_MATCH_H
#define PROFKIT_MATCH_H

#include "profkit/base.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A matched instrumentation profile with counts that no run produced has a record of this name, which no
 *  compiler looks up. Merging keeps it, and coverage.h refuses a profile that has it. */
#define PK_MATCH_MARK "__profkit_matched"

/** What became of some of a profile's weight: its samples, or the sum of its counters. */
enum pk_match_outcome {
    PK_MATCH_KEPT,     /**< it applies as it was, or belongs to another binary */
    PK_MATCH_MOVED,    /**< the same counts have a new name, line, probe or checksum */
    PK_MATCH_INFERRED, /**< the counts or their places are estimates */
    PK_MATCH_DROPPED,  /**< it has no place in the new program */
};

#define PK_MATCH_OUTCOMES 4u

struct pk_matched_function {
    struct pk_str name;
    struct pk_str new_name; /**< empty unless it differs */
    uint64_t weights[PK_MATCH_OUTCOMES];
};

struct pk_match_totals {
    uint64_t weight; /**< the sum of `weights` */
    uint64_t weights[PK_MATCH_OUTCOMES];
};

struct pk_match_opts {
    /** `warn` hears of what limits the match, such as the lack of an old binary. */
    PK_OPTS_HEAD;
    /** The build that was profiled, or NULL. Without it samples are placed by their own calls, and counters
     *  follow only functions whose hash is unchanged. */
    const char *old_binary;
    const char *architecture; /**< such as "arm64", to choose from a universal file; or NULL */
    unsigned llvm_release;    /**< as in pk_instr_write_opts and pk_sample_write_opts */
    bool text;                /**< write text, whatever the profile's format is */
    PK_OPTS_TAIL;
};

typedef struct pk_match pk_match;

/** Makes the profile for `binary_path`, which is built as the profiled binary was, and need not have run.
 *  `opts` may be NULL. The caller closes the result, which any number of threads may read. */
PK_API pk_match *pk_match_open(const char *profile_path, const char *binary_path,
                               const struct pk_match_opts *opts, struct pk_error *err);
/** The file appears whole or not at all. This calls the callbacks of the options too. */
PK_API bool pk_match_write(const pk_match *match, const char *path, struct pk_error *err);
PK_API void pk_match_close(pk_match *match);

PK_API const struct pk_match_totals *pk_match_get_totals(const pk_match *match);
/** The functions of which some weight was not kept, by the falling amount of that. NULL past the end. */
PK_API size_t pk_match_function_count(const pk_match *match);
PK_API const struct pk_matched_function *pk_match_function_at(const pk_match *match, size_t index);

#ifdef __cplusplus
}
#endif
#endif
