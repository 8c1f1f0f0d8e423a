/* Makes a sample profile from recordings of a program and the program's binary.
 *
 *     struct pk_gen_opts opts = {.size = sizeof opts, .compiler = PK_GEN_FOR_BUILDER};
 *     pk_gen *gen = pk_gen_open("app", &opts, &err);
 *     bool ok = gen != NULL;
 *     if (ok) ok = pk_gen_add_recording(gen, "app.data", &err);
 *     if (ok) ok = pk_gen_write(gen, "app.afdo", NULL, &err);
 *     pk_gen_close(gen);
 *
 * The profile has contexts if the samples have call stacks, and pseudo-probes if the binary has. One thread
 * at a time may use a generator. After a failure it is fit only for pk_gen_get_account and pk_gen_close. */
#ifndef PROFKIT_GEN_H
#define PROFKIT_GEN_H

#include "profkit/order.h"
#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_gen pk_gen;

/** The compiler that will read the profile. gcc takes neither contexts nor probes. */
enum pk_gen_compiler {
    PK_GEN_FOR_LLVM,
    PK_GEN_FOR_GCC, /**< the release that built the sampled code; for another compiler's code, gcc 12 */
    PK_GEN_FOR_GCC_DISCRIMINATORS, /**< the same, since the release decides whether they are kept */
    PK_GEN_FOR_BUILDER, /**< gcc if that built all the code that has debug information, else LLVM */
};

/** Hears of each file whose code a recording maps. */
typedef void pk_gen_mapping_fn(void *context, struct pk_str path, uint64_t address);

struct pk_gen_opts {
    /** `progress` counts the bytes of each recording. `cancel` stops any call on the generator. */
    PK_OPTS_HEAD;
    pk_gen_mapping_fn *on_mapping; /**< gets `warn_context` */
    bool detailed_warnings;        /**< warn of each range of addresses that is left out */
    enum pk_gen_compiler compiler;
    /** What pk_gen_write writes: "extbinary", "binary", "text", "gcc" or "unsymbolized". A format overrides
     *  `compiler`. NULL is "extbinary" for LLVM, and "gcc" for gcc. "bolt", "propeller" and "order" are for
     *  code layout; a generator for one of those knows functions only as symbols, and makes no profile. */
    const char *format;

    /* The binary. Paths must last until pk_gen_open returns. */
    struct pk_str
        content; /**< if `ptr` is set, the binary is these bytes, which must outlast the generator */
    const char *debug_binary; /**< where the debug information is, if not in the usual places */
    const char *dwp;          /**< the package of split DWARF; by default the binary's path plus ".dwp" */
    bool is_kernel;
    bool ignore_probes;        /**< count source lines even if the binary has pseudo-probes */
    bool only_dwarf_functions; /**< with probes, leave out functions that only the symbol table knows */

    /* The samples. */
    struct pk_setting pid; /**< take those of one process only */
    /** In text with addresses such as 0a1b2c3d:0x1250, take only those with this build id. By default it is
     *  the binary's. It must last as long as the generator. */
    const char *filter_build_id;
    bool ignore_call_stacks;
    bool absolute_addresses;         /**< unsymbolized profiles hold addresses, not offsets */
    bool offsets_from_first_segment; /**< their offsets count from it, not from the first with code */

    /* Contexts. No limit applies unless it is set. */
    struct pk_setting max_cycle_frames;  /**< compress recursion of at most so many frames */
    struct pk_setting max_callers;       /**< keep so many of a context's callers */
    struct pk_setting max_stack_callers; /**< the same before inlined frames are added; needs probes */
    struct pk_setting max_tail_calls;    /**< infer at most so many frames in a row; 0 infers none */
    bool keep_contexts;                  /**< do not turn contexts into inlinees */
    bool merged_bases;                   /**< as for pk_sample_nest */

    /* What is cold. */
    struct pk_setting hot_cutoff, cold_cutoff; /**< as for pk_sample_compute_thresholds */
    struct pk_setting hot_count, cold_count;   /**< in place of the counts at those cutoffs */
    bool trim_cold;
    struct pk_setting merge_cold_contexts; /**< 1 or 0; by default only without the pre-inliner */
    unsigned cold_context_frames;          /**< what a merged context keeps; 0 counts as 1 */

    /* The pre-inliner. Sizes are in bytes of code. */
    bool no_preinliner;
    bool replay_inlining;             /**< inline exactly what the binary has inlined */
    bool sizes_from_lines;            /**< a function's size is the number of its lines in the profile */
    struct pk_setting hot_call_size;  /**< a hundredth of the largest callee of the hottest calls: 1500 */
    struct pk_setting cold_call_size; /**< cold calls inline what is smaller: 0 */
    struct pk_setting inlined_bonus;  /**< multiplies the size allowed where the binary inlined: 100 */
    struct pk_setting growth_limit;   /**< a caller grows at most so many times: 12 */
    struct pk_setting min_size_limit; /**< but may always reach this: 100 */
    struct pk_setting max_size_limit; /**< and stops at this: 50000 */

    /* The result. */
    bool zero_all_functions; /**< give lines of count 0 to functions without samples too */
    bool totals_from_lines;  /**< a function's total is the sum of its lines */
    bool mark_preinlined;    /**< tell the compiler to inline every inlinee and context */
    bool list_symbols;       /**< fill the symbol list, if the format has one */
    /** 1 or 0, the default. Fits the counts of lines without contexts to how the compiler reads them, which
     *  makes faster programs. Otherwise they are llvm-profgen's. */
    struct pk_setting fit_counts;
    PK_OPTS_TAIL;
};

/** What became of the samples of all recordings. */
struct pk_gen_account {
    uint64_t n_samples; /**< the sum of the next eight */
    uint64_t n_used;
    uint64_t n_other_process; /**< left out by `pid` */
    uint64_t n_outside;       /**< in a library, the kernel or another program */
    uint64_t n_unreadable;
    uint64_t n_off_code;       /**< inside the binary, but at no instruction of it, or in the PLT */
    uint64_t n_no_branches;    /**< without a branch stack, in a recording where others have one */
    uint64_t n_no_call_stack;  /**< likewise */
    uint64_t n_unsteady_stack; /**< at the start or end of a function, where the call stack is incomplete */

    uint64_t n_lost;    /**< dropped by the kernel while recording, so not among n_samples */
    uint64_t n_damaged; /**< recordings that could be read only in part */
    bool is_estimate;   /**< the samples have no branch stacks */

    uint64_t n_ranges;            /**< runs of instructions between two branches; it includes the next two */
    uint64_t n_impossible_ranges; /**< left out: they run backwards, or through a jump, call or return */
    uint64_t n_nameless_ranges;   /**< in code that belongs to no function of the debug information */

    const char *format;   /**< the name of the one that pk_gen_write writes */
    unsigned gcc_release; /**< that a profile for gcc was made for; 0 before that, or if it is not known */
    double density;       /**< of the profile that pk_gen_write wrote, as by pk_gen_density; else 0 */
    uint64_t hot_count;   /**< of the same: the counts from it up make 99% of the profile; else 0 */
};

/** `opts` may be NULL. The caller closes the result. */
PK_API pk_gen *pk_gen_open(const char *binary, const struct pk_gen_opts *opts, struct pk_error *err);
PK_API void pk_gen_close(pk_gen *gen);

/** Adds a perf.data, the directory of `perf record --threads` or the text of `perf script`; "-" is standard
 * input. A recording that is cut or damaged gives a warning and the samples before the damage. */
PK_API bool pk_gen_add_recording(pk_gen *gen, const char *path, struct pk_error *err);
/** Adds the counted addresses that pk_gen_write_unsymbolized or `llvm-profgen --skip-symbolization` wrote. */
PK_API bool pk_gen_add_unsymbolized(pk_gen *gen, const char *path, struct pk_error *err);
/** Adds the loads of vtables in the text of `perf report -D`. The profile must be of lines, without
 *  contexts. */
PK_API bool pk_gen_add_vtable_loads(pk_gen *gen, const char *path, struct pk_error *err);
/** It lives as long as the generator, and later releases may add fields at its end. */
PK_API const struct pk_gen_account *pk_gen_get_account(const pk_gen *gen);

struct pk_gen_write_opts {
    PK_OPTS_HEAD;
    const char *profile_to_refine;    /**< write this file after pk_gen_refine, and not what was added */
    unsigned llvm_release;            /**< as for pk_sample_write */
    unsigned gcov_version;            /**< 1, 2 or 3; 0: the one that the release of gcc reads */
    bool use_md5, vtables;            /**< as for pk_sample_write */
    struct pk_setting density_cutoff; /**< for the account's `density`: 990000 */
    const char *symbol_order_path;    /**< with "propeller", also write what "order" writes, to this file */
    enum pk_linker linker;            /**< that reads such an order */
    PK_OPTS_TAIL;
};

/** Makes the profile of all that was added, and writes it in the generator's format; "-" is standard output.
 *  `opts` may be NULL. An empty profile is an error that says why. */
PK_API bool pk_gen_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                         struct pk_error *err);

/** The profile of all that was added, which the caller closes. An empty one is an error that says why. */
PK_API pk_sample_profile *pk_gen_profile(pk_gen *gen, struct pk_error *err);
/** Does only the last steps, pre-inlining, trimming and nesting, on a profile of the same binary. */
PK_API bool pk_gen_refine(pk_gen *gen, pk_sample_profile *profile, struct pk_error *err);
/** Writes the counts of address ranges and branches as text; "-" is standard output. */
PK_API bool pk_gen_write_unsymbolized(pk_gen *gen, const char *path, struct pk_error *err);

/** The mean count of a line in the thinnest of the functions that make up `cutoff` millionths of the profile.
 *  Below about 50, more samples would give better code. */
PK_API bool pk_gen_density(const pk_sample_profile *profile, unsigned cutoff, double *density,
                           struct pk_error *err);

struct pk_gen_listing_opts {
    PK_OPTS_HEAD;
    const char *const *functions; /**< list only these symbols */
    size_t n_functions;
    bool locations;       /**< give each instruction's line and inline stack */
    bool probes;          /**< show the pseudo-probes and their descriptors */
    bool canonical_names; /**< drop suffixes such as .llvm.N */
    PK_OPTS_TAIL;
};

/** Writes the binary's instructions as the generator sees them; "-" is standard output. `opts` may be
 *  NULL. */
PK_API bool pk_gen_write_listing(pk_gen *gen, const char *path, const struct pk_gen_listing_opts *opts,
                                 struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
