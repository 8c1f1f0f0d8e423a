/* Coverage of only some lines: those that a patch changes, or those that no comment excludes. And the reverse
 * question, which tests reach some lines.
 *
 *     pk_cov_line_filter *filter = pk_cov_line_filter_open(&filter_opts, &err);
 *     struct pk_cov_opts opts = {.size = sizeof opts};
 *     opts.exclude = pk_cov_line_filter_apply;
 *     opts.exclude_context = filter;
 *     pk_cov *cov = pk_cov_open(mappings, profiles, n_profiles, &opts, &err);
 *     bool patch_fits = pk_cov_line_filter_review(filter, cov); */
#ifndef PROFKIT_COVERAGE_LINES_H
#define PROFKIT_COVERAGE_LINES_H

#include "profkit/coverage.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Choosing lines ---- */

typedef struct pk_cov_line_filter pk_cov_line_filter;

/** A path of `patch` or `lines` stands for the source file whose path ends in it. */
struct pk_cov_line_filter_opts {
    /** `warn` hears from pk_cov_line_filter_review. */
    PK_OPTS_HEAD;
    /** Leave out what the sources mark with LCOV_EXCL_LINE, or with LCOV_EXCL_START and LCOV_EXCL_STOP; and
     * the branches that they mark with LCOV_EXCL_BR_LINE, LCOV_EXCL_BR_START and LCOV_EXCL_BR_STOP. */
    bool exclusion_comments;
    const char *patch;           /**< a unified diff: keep only the lines that it adds or changes */
    struct pk_str patch_content; /**< if set, these bytes are read in place of that file */
    /** The binaries were built before the patch: keep the lines that it removes or changes. */
    bool before_patch;
    /** For choosing tests: also keep the two lines around what only the patch's other side has, and take a
     * source that the patch has clearly not been applied to as with `before_patch`. */
    bool with_neighbours;
    struct pk_cov_strings lines; /**< more lines to keep, each "FILE:LINE" or "FILE:FIRST-LAST" */
    PK_OPTS_TAIL;
};

/** Borrows the options' strings. The caller closes the result. */
PK_API pk_cov_line_filter *pk_cov_line_filter_open(const struct pk_cov_line_filter_opts *opts,
                                                   struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_cov_line_filter_close(pk_cov_line_filter *filter);
/** A pk_cov_exclude_fn, whose context is the filter. */
PK_API bool pk_cov_line_filter_apply(void *filter, const struct pk_cov_file *file,
                                     pk_cov_exclusions *exclusions, struct pk_error *err);
/** After use, warns once of each comment that lacks its partner, each patched source and each of `lines` that
 * the binaries lack, and each source that is not as the patch shows it. It returns false for that last kind,
 * as the wrong lines may have been counted. Only the sources chosen for `cov` matter for it, or all if that
 * is NULL. */
PK_API bool pk_cov_line_filter_review(pk_cov_line_filter *filter, const pk_cov *cov);

/* ---- Coverage for each test ---- */

struct pk_cov_test {
    const char *name;
    const struct pk_merge_input *profiles; /**< all that the test wrote */
    size_t n_profiles;
};

/** A line of code, and the tests that ran it. */
struct pk_cov_reached_line {
    const char *path;
    uint32_t line;
    const uint32_t *tests; /**< their indexes, rising */
    size_t n_tests;
};

typedef struct pk_cov_reach pk_cov_reach;

/** Evaluates the mappings against each test in turn. `opts` chooses the files and lines; its `progress`
 * counts tests. The caller closes the result. */
PK_API pk_cov_reach *pk_cov_reach_open(const pk_cov_mappings *mappings, const struct pk_cov_test *tests,
                                       size_t n_tests, const struct pk_cov_opts *opts, struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_cov_reach_close(pk_cov_reach *reach);
/** Every chosen line of code, reached or not, by file and line. NULL past the end. */
PK_API size_t pk_cov_reach_count(const pk_cov_reach *reach);
PK_API const struct pk_cov_reached_line *pk_cov_reach_at(const pk_cov_reach *reach, size_t index);

#ifdef __cplusplus
}
#endif
#endif
