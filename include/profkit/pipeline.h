/* All that `profkit merge` does, for every kind of profile. A merge has three calls:
 *
 *     pk_merge_open    finds the inputs in directories and lists, tells their kind and weighs them
 *     pk_merge_run     adds them up, judges what was left out, and applies the steps
 *     pk_merge_write   writes the result; a caller that only reads it takes pk_merge_instr instead
 *
 * To merge a directory while programs fill it, set `watch` and call pk_merge_poll between the first two.
 * One thread at a time may use a merge. examples/accumulate.c shows a whole program. */
#ifndef PROFKIT_PIPELINE_H
#define PROFKIT_PIPELINE_H

#include "profkit/repair.h"
#include "profkit/supplement.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_merge pk_merge;

enum pk_merge_format {
    /** gcc's format if all inputs have it and no option needs LLVM's; else what `llvm_release` writes. */
    PK_MERGE_AUTO,
    PK_MERGE_BINARY,    /**< an indexed profile, or a raw binary sample profile */
    PK_MERGE_EXTBINARY, /**< an indexed profile, or an extensible binary sample profile */
    PK_MERGE_TEXT,
    PK_MERGE_GCC, /**< only for sample profiles */
};

enum pk_merge_layout {
    PK_LAYOUT_KEEP,
    PK_LAYOUT_NEST,            /**< see pk_sample_nest */
    PK_LAYOUT_NEST_WITH_BASES, /**< the same, with `merged_bases` */
    PK_LAYOUT_FLAT,            /**< see pk_sample_flatten */
};

/** The merge copies the option structs. It borrows all else that they point to until it is closed. */
struct pk_merge_opts {
    /** `progress` counts inputs, from 0 in each pass: as they are found, weighed and added. */
    PK_OPTS_HEAD;

    /* ---- Inputs. They are merged in the order `paths`, pk_merge_open's `inputs`, `lists`. A directory
     * stands for every file below it, by name, but for the output. ---- */
    const char *const *paths; /**< inputs without weights, as `argv` has them */
    size_t n_paths;
    /** NULL, or one for each of pk_merge_open's `inputs`. Where `ptr` is set, those bytes are the input. */
    const struct pk_str *contents;
    const char *const *lists; /**< files with PATH or WEIGHT,PATH on each line */
    size_t n_lists;
    /** Keep only share number `shard`, from 1, of `n_shards` equal shares of the sorted paths. */
    uint32_t shard, n_shards;
    enum pk_profile_kind kind;
    /** A directory of instrumentation profiles to merge as they arrive, in place of all other inputs. */
    const char *watch;
    bool remove_inputs; /**< delete each watched file once its counts are safe on disk */

    /* ---- Bad inputs. A failure of the machine, such as a lack of descriptors, always fails the merge. ----
     */
    enum pk_failure_mode failure_mode;
    const double *max_loss_percent; /**< fail if a larger share of the inputs is bad or empty; or NULL */
    const char *loss_report;        /**< a JSON file for the account of the loss, instead of a warning */

    /* ---- Steps, in the order in which they apply ---- */
    const pk_renames *renames;
    /** Scale each input up to the total of the largest, before its weight. The totals are of whole inputs,
     *  whatever the filters keep. Each input is read twice, so none may be a pipe. */
    bool normalize;
    const struct pk_merge_input *baselines; /**< files to subtract from the sum */
    size_t n_baselines;
    struct pk_fraction scale;               /**< zeros leave the counts as they are */
    const struct pk_sample_trim_opts *trim; /**< samples: NULL keeps cold contexts */
    /** If set, it replaces `trim->cold_count`: what so many millionths of the total do not need is cold. */
    struct pk_setting cold_cutoff;
    enum pk_merge_layout layout;                 /**< samples */
    const char *keep_functions, *drop_functions; /**< POSIX extended regular expressions */
    bool drop_symbols;                           /**< samples: leave out the inputs' symbol lists */
    const char *symbol_list;                     /**< samples: a file of names to add to the symbol list */
    bool partial;                                /**< samples: mark the result as PK_SAMPLE_PARTIAL */
    const char *supplement;                      /**< instrumentation: samples for pk_instr_supplement */

    /* ---- Output ---- */
    /** "-" is standard output; NULL is none. If it is also an input, the merge locks it until it is closed
     *  and syncs it to the disk, so any number of processes can add to one file at once. `cancel` is not
     *  asked while pk_merge_open waits for that lock. */
    const char *output;
    enum pk_merge_format format;
    unsigned llvm_release; /**< write what this release writes; 0 is what suits the inputs */
    bool intermediate;     /**< write a profile that is to be merged again; this rules out the steps */

    /* ---- Options of one kind, each of which may be NULL. The fields above replace their namesakes, and
     * the heap profile of `instr_read` is also the one that is written. ---- */
    const struct pk_instr_merge_opts *instr_read;
    const struct pk_instr_write_opts *instr_write;
    const struct pk_sample_read_opts *sample_read;
    const struct pk_sample_write_opts *sample_write;
    const struct pk_supplement_opts *supplement_opts;
    PK_OPTS_TAIL;
};

/** What is known of a merge so far. pk_merge_open sets `kind`, and pk_merge_run the rest. */
struct pk_merge_account {
    enum pk_profile_kind kind; /**< PK_PROFILE_INSTR or PK_PROFILE_SAMPLE */
    struct pk_merge_loss loss;
    uint64_t n_conflicts;        /**< warnings that a function, or an input, does not fit an earlier one */
    uint64_t n_filtered;         /**< samples: the functions that the filters left out */
    enum pk_merge_format format; /**< what will be written; never PK_MERGE_AUTO */
};

/** The paths must outlive the merge, which the caller closes. A path that does not exist is an error in any
 *  failure mode. To tell the kind of a pipe such as standard input, it is read, and a temporary file with the
 *  same bytes takes over its descriptor. */
PK_API pk_merge *pk_merge_open(const struct pk_merge_input *inputs, size_t n_inputs,
                               const struct pk_merge_opts *opts, struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_merge_close(pk_merge *merge);

/** The files that were found, with their final weights. A watched merge has none. NULL past the end. */
PK_API size_t pk_merge_input_count(const pk_merge *merge);
PK_API const struct pk_merge_input *pk_merge_input_at(const pk_merge *merge, size_t index);
PK_API const struct pk_merge_account *pk_merge_account_of(const pk_merge *merge);

/** For a watched merge: does the work that is due, and says how long to wait before the next call. A failure,
 *  such as a full disk, loses nothing, and the next call tries again. */
PK_API bool pk_merge_poll(pk_merge *merge, int64_t *delay_ms, struct pk_error *err);
/** Call it once. A watched file that is still being written is warned of, and counts as left out. */
PK_API bool pk_merge_run(pk_merge *merge, struct pk_error *err);

/** The result, which the merge owns. NULL unless it has run and is of that kind. */
PK_API const pk_instr_profile *pk_merge_instr(const pk_merge *merge);
PK_API const pk_sample_profile *pk_merge_samples(const pk_merge *merge);
/** Writes the result to the output, whole or not at all. */
PK_API bool pk_merge_write(pk_merge *merge, struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
