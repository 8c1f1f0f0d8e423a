/* How alike two profiles are, as `llvm-profdata overlap` measures it. One is called the base, the other the
 * test. Shares and scores run from 0 to 1.
 *
 * A result owns all that it hands out, never changes, and may be read by any number of threads. Structs that
 * are handed out by pointer may gain fields at their end; those inside them never change. */
#ifndef PROFKIT_OVERLAP_H
#define PROFKIT_OVERLAP_H

#include "profkit/instr.h"
#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A function is listed in the result if it meets any of these. Zeros list none. */
struct pk_overlap_listing {
    const char *name_part;       /**< it is in both profiles, and its name or context contains this */
    struct pk_setting min_count; /**< it has a count of at least this in the test profile */
};

/* ---- Instrumentation profiles ---- */

typedef struct pk_instr_overlap pk_instr_overlap;

struct pk_instr_overlap_opts {
    PK_OPTS_HEAD;
    struct pk_overlap_listing listing;
    bool context_sensitive; /**< of an IR profile, compare the second pass's records and not the first's */
    PK_OPTS_TAIL;
};

/** One kind of count, in one function or in all. */
struct pk_count_overlap {
    double base_sum, test_sum;
    double overlap;    /**< over all counts, the smaller of its shares of the two sums */
    double mismatched; /**< the share of `test_sum` in functions whose hash or shape differs */
    double test_only;  /**< the share of `test_sum` in functions that the base lacks */
};

struct pk_instr_overlap_counts {
    struct pk_count_overlap counters;
    struct pk_count_overlap values[3]; /**< by enum pk_value_kind */
};

struct pk_instr_overlap_program {
    uint64_t n_matched, n_mismatched, n_test_only; /**< functions of the test profile */
    struct pk_instr_overlap_counts counts;
};

struct pk_instr_overlap_function {
    struct pk_str name;
    uint64_t hash, n_counters;
    struct pk_instr_overlap_counts counts;
};

/** Compares two files of any formats; one may be "-". `opts` may be NULL. If the counters of either add up to
 *  zero, only the sums have meaning. The caller closes the result. */
PK_API pk_instr_overlap *pk_instr_overlap_open(const char *base_path, const char *test_path,
                                               const struct pk_instr_overlap_opts *opts,
                                               struct pk_error *err);
PK_API void pk_instr_overlap_close(pk_instr_overlap *overlap);
PK_API const struct pk_instr_overlap_program *pk_instr_overlap_totals(const pk_instr_overlap *overlap);
/** Only functions that match and ran in the test are listed, in that file's order. NULL past the end. */
PK_API const struct pk_instr_overlap_function *pk_instr_overlap_listed(const pk_instr_overlap *overlap,
                                                                       size_t index);

/* ---- Sample profiles ---- */

typedef struct pk_sample_overlap pk_sample_overlap;

struct pk_sample_overlap_opts {
    PK_OPTS_HEAD;
    struct pk_overlap_listing listing;
    double list_below_similarity;           /**< also list the functions of both that score less */
    const struct pk_sample_read_opts *read; /**< or NULL */
    struct pk_setting hot_cutoff;           /**< hot counts make up these millionths of a profile: 990000 */
    struct pk_setting hot_count;            /**< counts from this up are hot instead */
    bool summarize_by_context; /**< do not add up the contexts of a function to find the hot counts */
    PK_OPTS_TAIL;
};

/** The samples of lines, those of inlinees included. */
struct pk_sample_overlap_counts {
    uint64_t base, test;
    uint64_t base_only, test_only; /**< on lines that the other profile lacks */
    uint64_t common, either;       /**< over all lines, the smaller and the larger of the two counts */
    double similarity;
};

struct pk_set_overlap {
    uint64_t n_both, n_base_only, n_test_only;
};

struct pk_sample_overlap_program {
    struct pk_sample_overlap_counts counts;
    struct pk_set_overlap functions, hot_functions, hot_lines;
};

struct pk_sample_overlap_function {
    struct pk_str context; /**< the name, or "main:3 @ parse" */
    struct pk_sample_overlap_counts counts;
};

/** As pk_instr_overlap_open. Both files must have contexts or lack them, and likewise pseudo-probes. If
 *  either has no samples, only `counts.base` and `counts.test` have meaning. */
PK_API pk_sample_overlap *pk_sample_overlap_open(const char *base_path, const char *test_path,
                                                 const struct pk_sample_overlap_opts *opts,
                                                 struct pk_error *err);
PK_API void pk_sample_overlap_close(pk_sample_overlap *overlap);
PK_API const struct pk_sample_overlap_program *pk_sample_overlap_totals(const pk_sample_overlap *overlap);
/** By falling samples in the base. NULL past the end. */
PK_API const struct pk_sample_overlap_function *pk_sample_overlap_listed(const pk_sample_overlap *overlap,
                                                                         size_t index);

#ifdef __cplusplus
}
#endif
#endif
