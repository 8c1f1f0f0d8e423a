/* Instrumentation profiles: what programs built with -fprofile-generate, -fprofile-instr-generate or
 * -Cinstrument-coverage write, and what compilers and llvm-cov read.
 *
 * A profile holds one record for each function name and function hash. Only supplement.h and repair.h change
 * it, so any number of threads may read it at once. All that it hands out is borrowed, and lives until it is
 * closed. */
#ifndef PROFKIT_INSTR_H
#define PROFKIT_INSTR_H

#include "profkit/merge.h"
#include "profkit/names.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_instr_profile pk_instr_profile;
typedef struct pk_instr_record pk_instr_record;
typedef struct pk_correlator pk_correlator; /**< see correlate.h */
typedef struct pk_memprof pk_memprof;       /**< see memprof.h */

/** How the program was instrumented. Without PK_INSTR_IR, it was by the front end. */
#define PK_INSTR_LOOP_ENTRIES (UINT64_C(1) << 55)
#define PK_INSTR_IR (UINT64_C(1) << 56)
#define PK_INSTR_CONTEXT_SENSITIVE (UINT64_C(1) << 57)
#define PK_INSTR_ENTRY_FIRST (UINT64_C(1) << 58)
#define PK_INSTR_BYTE_COVERAGE (UINT64_C(1) << 60)
#define PK_INSTR_ENTRY_ONLY (UINT64_C(1) << 61)
#define PK_INSTR_TEMPORAL (UINT64_C(1) << 63)

/** In the function hash of an IR profile: the record is from the second, context-sensitive, pass. */
#define PK_INSTR_CS_HASH_BIT (UINT64_C(1) << 60)

/** Counts stop at this ceiling. A first counter above it is no count, but marks the function as warm or hot.
 */
#define PK_INSTR_MAX_COUNT (UINT64_MAX - 2)
#define PK_INSTR_PSEUDO_WARM (UINT64_MAX - 1)
#define PK_INSTR_PSEUDO_HOT UINT64_MAX

enum pk_value_kind {
    PK_VALUE_CALL_TARGET, /**< the value is a function's pk_name_hash, or 0 if it is not known */
    PK_VALUE_MEMOP_SIZE,  /**< the value is a size in bytes */
    PK_VALUE_VTABLE,      /**< the value is a vtable's pk_name_hash, or 0 */
};

/** The number of value kinds that this release knows. */
#define PK_VALUE_KINDS 3u

struct pk_instr_value {
    uint64_t value, count;
};

struct pk_instr_open_opts {
    PK_OPTS_HEAD;
    struct pk_str content;     /**< if its `ptr` is set, these bytes are read in place of the file */
    pk_correlator *correlator; /**< without one, a raw file that holds only counters is refused */
    PK_OPTS_TAIL;
};

/** Reads a raw, indexed or text profile of any version. `opts` may be NULL. The caller closes the result. */
PK_API pk_instr_profile *pk_instr_open(const char *path, const struct pk_instr_open_opts *opts,
                                       struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_instr_close(pk_instr_profile *profile);

struct pk_instr_merge_opts {
    /** `warn` hears of inputs left out, functions that do not match, and overflow. `progress` counts inputs,
     *  and `cancel` is asked after each. */
    PK_OPTS_HEAD;
    /** NULL, or an entry for each input. Where its `ptr` is set, those bytes are read in place of the file.
     */
    const struct pk_str *contents;
    /** A count in a raw file that no program can reach makes the input unusable under PK_FAIL_IF_ANY. Under
     *  the other modes only that function's run is left out, with a warning. */
    enum pk_failure_mode failure_mode;
    struct pk_merge_loss *loss; /**< if not NULL, it is filled even when the merge fails */
    const pk_renames *renames;
    /** POSIX extended regular expressions, applied after renaming. */
    const char *keep_functions, *drop_functions;
    /** Limits on temporal traces. 0 is the default, 100 traces of 10,000 functions; PK_NONE is none at
     *  all. */
    uint64_t max_traces, max_trace_length;
    pk_correlator *correlator; /**< without one, raw files that hold only counters are refused */
    /** Takes the heap profiles. Without it, those in indexed inputs are left out and others are refused. */
    pk_memprof *memprof;
    /** From pk_normalize_weights, or 0. It keeps the weights of traces whole; counts are not divided. */
    uint32_t weight_denominator;
    /** The result is only for writing as an intermediate. A function that does not fit an earlier one of its
     *  name and hash gets a record of its own, instead of being left out. */
    bool intermediate;
    PK_OPTS_TAIL;
};

#define PK_NONE UINT64_MAX

/** Adds up profiles of any formats and versions, as if one by one in the given order. Counts saturate.
 *  `opts` may be NULL. The caller closes the result. */
PK_API pk_instr_profile *pk_instr_merge(const struct pk_merge_input *inputs, size_t n_inputs,
                                        const struct pk_instr_merge_opts *opts, struct pk_error *err);

struct pk_instr_write_opts {
    /** `warn` hears when the inputs leave the version open. */
    PK_OPTS_HEAD;
    /** Write what this LLVM release writes, or fail if it cannot hold the data. 0 picks the oldest version
     *  that holds the data and is right for the compiler that made it. */
    unsigned llvm_release;
    bool text;
    bool sparse; /**< leave out the functions that never ran */
    bool keep_vtable_names;
    bool uncompressed_vtable_names;
    bool previous_version;     /**< indexed version 11, as llvm-profdata's --write-prev-version */
    const pk_memprof *memprof; /**< a heap profile to write too, unless as text; or NULL */
    /** Keep all that a later merge needs to give the result of one merge, its version included. This rules
     *  out `llvm_release`, `text`, `sparse`, `previous_version` and heap profiles. */
    bool intermediate;
    PK_OPTS_TAIL;
};

/** Writes an indexed or text profile, whole or not at all. "-" is standard output. `opts` may be NULL. */
PK_API bool pk_instr_write(const pk_instr_profile *profile, const char *path,
                           const struct pk_instr_write_opts *opts, struct pk_error *err);

/** The PK_INSTR_ flags. */
PK_API uint64_t pk_instr_flags(const pk_instr_profile *profile);
PK_API size_t pk_instr_record_count(const pk_instr_profile *profile);
/** Records are in the order first read. NULL past the end. */
PK_API const pk_instr_record *pk_instr_record_at(const pk_instr_profile *profile, size_t index);
/** The record of that name with the lowest function hash, or NULL. */
PK_API const pk_instr_record *pk_instr_find(const pk_instr_profile *profile, struct pk_str name);
/** The record of the same name with the next higher function hash, or NULL. */
PK_API const pk_instr_record *pk_instr_find_next(const pk_instr_profile *profile,
                                                 const pk_instr_record *record);
/** The function or vtable that a value stands for. Its `ptr` is NULL if the profile lacks the name. */
PK_API struct pk_str pk_instr_name_of(const pk_instr_profile *profile, uint64_t name_hash);

PK_API struct pk_str pk_instr_record_name(const pk_instr_record *record);
/** The compiler's hash of the function's control flow. */
PK_API uint64_t pk_instr_record_hash(const pk_instr_record *record);
/** There is always at least one. */
PK_API const uint64_t *pk_instr_record_counters(const pk_instr_record *record, size_t *n_counters);
/** The MC/DC test vectors that ran. */
PK_API const uint8_t *pk_instr_record_bitmap(const pk_instr_record *record, size_t *size_bytes);
PK_API size_t pk_instr_record_site_count(const pk_instr_record *record, enum pk_value_kind kind);
/** A site's values, most frequent first. None for a site past the end. */
PK_API const struct pk_instr_value *
pk_instr_record_values(const pk_instr_record *record, enum pk_value_kind kind, size_t site, size_t *n_values);

#ifdef __cplusplus
}
#endif
#endif
