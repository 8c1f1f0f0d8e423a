/* Sample profiles (AutoFDO and CSSPGO): read, merge, walk, build, transform and write them.
 *
 * A profile is a set of functions. Each has counts for its lines, the targets of its calls, and the functions
 * that were inlined into it, which have the same form. In a context profile a function appears once for each
 * call stack that led to it. A name that is a decimal number stands for the MD5 of a name that is not known.
 *
 * Functions and strings belong to their profile, and last until it is transformed or closed. Any number of
 * threads may use a profile through const pointers at once. Counts saturate at UINT64_MAX. */
#ifndef PROFKIT_SAMPLE_H
#define PROFKIT_SAMPLE_H

#include "profkit/mangling.h"
#include "profkit/merge.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The most frames in a context, and the most levels of a function and its inlinees. */
#define PK_SAMPLE_MAX_DEPTH 1024

typedef struct pk_sample_profile pk_sample_profile;
typedef struct pk_sample_function pk_sample_function;

/** What holds for a whole profile, as bits. */
enum pk_sample_trait {
    PK_SAMPLE_CONTEXTS = 1,       /**< functions are kept apart by call stack */
    PK_SAMPLE_PROBES = 2,         /**< locations are pseudo-probes, and functions have checksums */
    PK_SAMPLE_PREINLINED = 4,     /**< attributes tell the compiler what to inline */
    PK_SAMPLE_FLOW_SENSITIVE = 8, /**< discriminators have bits for machine passes */
    PK_SAMPLE_PARTIAL = 16,       /**< a function without samples may still be hot */
    PK_SAMPLE_UNIQUE_MD5S = 32,   /**< some MD5s are of names with a .__uniq.N suffix */
};

/** What holds for one function, as bits. */
enum pk_sample_attribute {
    PK_SAMPLE_WAS_INLINED = 1,
    PK_SAMPLE_SHOULD_INLINE = 2,
    PK_SAMPLE_COPIED_TO_BASE = 4, /**< an inlinee whose counts are also in the function of that name */
};

struct pk_sample_location {
    uint32_t line; /**< counted from the function's first line, or a probe's number */
    uint32_t discriminator;
};

/** One function of a call stack, and where it calls the next. The last frame's `call` is zero. */
struct pk_sample_frame {
    struct pk_str name;
    struct pk_sample_location call;
};

/* ---- Reading and merging ---- */

/** The last compiler pass whose bits a flow-sensitive discriminator keeps. */
enum pk_sample_pass {
    PK_SAMPLE_PASS_LAST,
    PK_SAMPLE_PASS_BASE,
    PK_SAMPLE_PASS_1,
    PK_SAMPLE_PASS_2,
    PK_SAMPLE_PASS_3,
};

struct pk_sample_read_opts {
    /** `warn` hears of overflows, differing checksums and inputs left out. `progress` counts the inputs of
     * pk_sample_merge, or the parts of the file of pk_sample_open. */
    PK_OPTS_HEAD;
    enum pk_failure_mode failure_mode; /**< for pk_sample_merge */
    /** If not NULL, only these functions are loaded, and of a context profile the contexts that pass through
     *  them. A name also selects its MD5 and its canonical form. Where the file has an offset table, the
     *  other functions are not read. */
    const struct pk_str *names;
    size_t n_names;
    uint64_t max_symbols;     /**< take at most so many names from each symbol list; 0: all */
    enum pk_sample_pass pass; /**< applies to flow-sensitive inputs */
    bool flow_sensitive;      /**< take every input as flow-sensitive; only extbinary files can say so */
    struct pk_str
        content; /**< for pk_sample_open: if `ptr` is set, these bytes are read in place of the file */
    /** For pk_sample_merge: NULL, or one for each input. Where `ptr` is NULL, the input's file is read. */
    const struct pk_str *contents;
    PK_OPTS_TAIL;
};

/** Reads a file of any sample format; "-" is standard input. `opts` may be NULL. The caller closes the
 *  result. */
PK_API pk_sample_profile *pk_sample_open(const char *path, const struct pk_sample_read_opts *opts,
                                         struct pk_error *err);
/** Adds up files. An unusable one adds nothing; `loss`, which may be NULL, counts those. A function whose
 *  checksum differs from an earlier one's is left out with a warning. An input is unusable too if it has
 * contexts or probes and the first input has none, or the reverse. A failure of the machine, such as a lack
 * of descriptors, fails the merge in any failure mode. */
PK_API pk_sample_profile *pk_sample_merge(const struct pk_merge_input *inputs, size_t n_inputs,
                                          const struct pk_sample_read_opts *opts, struct pk_merge_loss *loss,
                                          struct pk_error *err);
PK_API void pk_sample_close(pk_sample_profile *profile);

/* ---- Walking ---- */

enum pk_sample_list {
    PK_SAMPLE_LINES,
    PK_SAMPLE_TARGETS, /**< of calls that were not inlined; each has a line at its location */
    PK_SAMPLE_VTABLES, /**< the types seen at virtual calls */
    PK_SAMPLE_INLINEES,
};

struct pk_sample_item {
    struct pk_sample_location location;
    uint64_t count;                    /**< of an inlinee, its total */
    struct pk_str name;                /**< empty for a line */
    const pk_sample_function *inlinee; /**< NULL in the other lists */
};

PK_API unsigned pk_sample_traits(const pk_sample_profile *profile);
/** If the profile was read from gcc's format, its version; else 0. For a merge, the newest version if all
 *  inputs that were used had that format. PK_SAMPLE_GCOV_407 is the oldest. */
PK_API unsigned pk_sample_gcov_version(const pk_sample_profile *profile);
/** The functions that are not inlinees, in an order that depends only on how the profile was made. */
PK_API size_t pk_sample_function_count(const pk_sample_profile *profile);
PK_API const pk_sample_function *pk_sample_function_at(const pk_sample_profile *profile, size_t index);

PK_API struct pk_str pk_sample_function_name(const pk_sample_profile *profile,
                                             const pk_sample_function *function);
/** All samples, those of inlinees included. It is stored, and need not be the sum of the lines. */
PK_API uint64_t pk_sample_function_total(const pk_sample_function *function);
/** Samples of calls to the function. */
PK_API uint64_t pk_sample_function_head(const pk_sample_function *function);
PK_API uint64_t pk_sample_function_checksum(const pk_sample_function *function);
PK_API unsigned pk_sample_function_attributes(const pk_sample_function *function);
/** Returns the number of frames, which is 1 without contexts and 0 for an inlinee. Stores them, outermost
 *  first, if `capacity` is enough. */
PK_API size_t pk_sample_function_frames(const pk_sample_profile *profile, const pk_sample_function *function,
                                        struct pk_sample_frame *frames, size_t capacity);

/** A list is in order of location. */
PK_API size_t pk_sample_item_count(const pk_sample_function *function, enum pk_sample_list list);
/** Zeros if `index` is past the end. */
PK_API struct pk_sample_item pk_sample_item_at(const pk_sample_profile *profile,
                                               const pk_sample_function *function, enum pk_sample_list list,
                                               size_t index);

/** The symbol list names the functions of the profiled program, so that new ones are not taken as cold. */
PK_API size_t pk_sample_symbol_count(const pk_sample_profile *profile);
PK_API struct pk_str pk_sample_symbol_at(const pk_sample_profile *profile, size_t index);

/* ---- Finding ---- */

/** The function with exactly these frames, or NULL. Without contexts, give one frame. */
PK_API const pk_sample_function *pk_sample_find(const pk_sample_profile *profile,
                                                const struct pk_sample_frame *frames, size_t n_frames);

/** `name` without the suffixes that compilers add: .llvm.N, .part.N and, unless it is to be kept,
 *  .__uniq.N. */
PK_API struct pk_str pk_sample_canonical_name(struct pk_str name, bool keep_unique_suffix);

/** Finds functions as a compiler does. In a context profile it finds those with one frame. */
typedef struct pk_sample_index pk_sample_index;

/** The profile must outlive the index, unchanged. Any number of threads may use the index at once. */
PK_API pk_sample_index *pk_sample_index_open(const pk_sample_profile *profile, struct pk_error *err);
PK_API void pk_sample_index_close(pk_sample_index *index);
/** By the symbol as it is, else by its canonical form, which keeps .__uniq.N if the profile has such names.
 *  The profile may have names or their MD5s. */
PK_API const pk_sample_function *pk_sample_index_find(const pk_sample_index *index, struct pk_str symbol);
/** By pk_name_hash of the name. */
PK_API const pk_sample_function *pk_sample_index_find_md5(const pk_sample_index *index, uint64_t md5);

/** Finds functions through a remapping file too, as clang does with -fprofile-remapping-file. */
typedef struct pk_sample_remapped_index pk_sample_remapped_index;

/** Both must outlive the index, unchanged. Fails if the profile has MD5s for names. Any number of threads may
 *  use the index at once. */
PK_API pk_sample_remapped_index *pk_sample_remapped_index_open(const pk_sample_profile *profile,
                                                               const pk_remapping *remapping,
                                                               struct pk_error *err);
PK_API void pk_sample_remapped_index_close(pk_sample_remapped_index *index);
/** Sets `*function` to what pk_sample_index_find gives, else to the hottest function with an equivalent name,
 *  else to NULL. Fails only when memory is out. */
PK_API bool pk_sample_remapped_index_find(const pk_sample_remapped_index *index, struct pk_str symbol,
                                          const pk_sample_function **function, struct pk_error *err);

/* ---- Building ---- */

/** An empty profile. The caller closes it. */
PK_API pk_sample_profile *pk_sample_create(unsigned traits, struct pk_error *err);
/** Changes all traits but PK_SAMPLE_CONTEXTS. */
PK_API void pk_sample_set_traits(pk_sample_profile *profile, unsigned traits);
/** These two return the function, which is made if it is new. Names are copied. */
PK_API pk_sample_function *pk_sample_add_function(pk_sample_profile *profile,
                                                  const struct pk_sample_frame *frames, size_t n_frames,
                                                  struct pk_error *err);
PK_API pk_sample_function *pk_sample_add_inlinee(pk_sample_profile *profile, pk_sample_function *caller,
                                                 struct pk_sample_location location, struct pk_str name,
                                                 struct pk_error *err);
/** Adds to a line (`name` is not used), a target or a vtable. No total changes. */
PK_API bool pk_sample_add_count(pk_sample_profile *profile, pk_sample_function *function,
                                enum pk_sample_list list, struct pk_sample_location location,
                                struct pk_str name, uint64_t count, struct pk_error *err);
PK_API void pk_sample_add_totals(pk_sample_function *function, uint64_t total, uint64_t head);
PK_API void pk_sample_set_checksum(pk_sample_function *function, uint64_t checksum);
PK_API void pk_sample_set_attributes(pk_sample_function *function, unsigned attributes);
PK_API bool pk_sample_add_symbol(pk_sample_profile *profile, struct pk_str name, struct pk_error *err);
PK_API void pk_sample_drop_symbols(pk_sample_profile *profile);

/* ---- Summary ---- */

struct pk_sample_thresholds {
    uint64_t hot;  /**< counts from this up are hot */
    uint64_t cold; /**< counts up to this are cold */
};

/** The smallest counts needed to make up these millionths of all samples; compilers use 990000 and 999999.
 *  The contexts of a function are added up first. */
PK_API bool pk_sample_compute_thresholds(const pk_sample_profile *profile, unsigned hot_cutoff,
                                         unsigned cold_cutoff, struct pk_sample_thresholds *thresholds,
                                         struct pk_error *err);

/* ---- Transforms ----
 * After a failure a profile is fit only to be closed. Where two functions become one and their checksums
 * differ, one is left out, and the function given to pk_sample_set_warn hears of it. */

/** A profile that was read starts with the function of its options. */
PK_API void pk_sample_set_warn(pk_sample_profile *profile, pk_warn_fn *warn, void *context);

/** Returns the new name, which must last until the next call, or `name`. A NULL `ptr` fails as out of
 *  memory. */
typedef struct pk_str pk_sample_rename_fn(void *context, struct pk_str name);
/** Renames functions, frames, targets, vtables and symbols, and adds up what then has the same name. */
PK_API bool pk_sample_rename(pk_sample_profile *profile, pk_sample_rename_fn *rename, void *context,
                             struct pk_error *err);

/** Keeps the functions that match `keep` and not `drop`: POSIX extended regular expressions, or NULL. A
 *  context is matched as "main:3 @ parse". A function known only by MD5 matches a pattern that is its whole
 *  name. */
PK_API bool pk_sample_filter(pk_sample_profile *profile, const char *keep, const char *drop,
                             struct pk_error *err);

struct pk_sample_trim_opts {
    PK_OPTS_HEAD;
    uint64_t cold_count; /**< a context whose total is below this is cold */
    unsigned n_frames;   /**< for `merge`; 0 counts as 1 */
    bool merge;          /**< cut cold contexts to their innermost `n_frames` frames and add them up */
    bool trim;           /**< drop cold contexts; with `merge`, only those that are still cold */
    bool only_base;      /**< without `merge`: drop only cold contexts that have one frame */
    PK_OPTS_TAIL;
};
PK_API bool pk_sample_trim_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts,
                                struct pk_error *err);

/** Leaves one function for each name: contexts are added up, or without them inlinees become calls. */
PK_API bool pk_sample_flatten(pk_sample_profile *profile, struct pk_error *err);
/** Turns contexts into inlinees of their callers. With `merged_bases` each also counts in the function of its
 *  own name, for compilers that do not inline it. A profile without contexts stays as it is. */
PK_API bool pk_sample_nest(pk_sample_profile *profile, bool merged_bases, struct pk_error *err);

/* ---- Writing ---- */

enum pk_sample_format {
    PK_SAMPLE_EXTBINARY,
    PK_SAMPLE_BINARY,
    PK_SAMPLE_TEXT,
    PK_SAMPLE_GCC,
};

/** The gcov version that is spelled "407*", which is the one that LLVM reads. */
#define PK_SAMPLE_GCOV_407 0x3430372a

struct pk_sample_write_opts {
    PK_OPTS_HEAD;
    enum pk_sample_format format;
    unsigned llvm_release; /**< write what this release reads, or fail; 0: the newest */
    unsigned gcov_version; /**< 1, 2, 3 or PK_SAMPLE_GCOV_407; 0: the newest among the inputs, else 2 */
    uint64_t max_bytes;    /**< leave out the coldest functions until the file is no larger; 0: no limit */
    bool use_md5;          /**< extbinary: store hashes of names; implied if some are known only so */
    bool compress;         /**< extbinary */
    bool vtables;          /**< extbinary: store vtable counts, which needs LLVM 22 to read */
    bool split_layout;     /**< extbinary and text: set functions without inlinees apart */
    bool summarize_by_context; /**< do not add up the contexts of a function for the stored summary */
    /** extbinary: keep all that a later merge needs to give the result of one merge. It stores vtable counts
     *  and every attribute, and names beside MD5s. */
    bool intermediate;
    PK_OPTS_TAIL;
};

/** The file appears whole or not at all; "-" is standard output. `opts` may be NULL. */
PK_API bool pk_sample_write(const pk_sample_profile *profile, const char *path,
                            const struct pk_sample_write_opts *opts, struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
