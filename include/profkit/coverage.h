/* Source-based code coverage, from programs built with -fcoverage-mapping or -Cinstrument-coverage.
 *
 * A binary's coverage mapping says which counters belong to which ranges of source text. Read the mappings
 * once, then evaluate them against any number of profiles:
 *
 *     pk_cov_mappings *mappings = pk_cov_mappings_open(binaries, n_binaries, NULL, &err);
 *     pk_cov *cov = pk_cov_open(mappings, profiles, n_profiles, NULL, &err);
 *     for (size_t i = 0; i < pk_cov_file_count(cov); i++) use(pk_cov_file_at(cov, i)->summary);
 *
 * No result depends on the order of the binaries. Any number of threads may read one handle at once. All that
 * a handle gives out is borrowed, and lives until it is closed. Lines and columns count from 1, and columns
 * count bytes. */
#ifndef PROFKIT_COVERAGE_H
#define PROFKIT_COVERAGE_H

#include "profkit/instr.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pk_cov_mappings pk_cov_mappings;
typedef struct pk_cov pk_cov;

/** A list of NUL-terminated strings, for options. */
struct pk_cov_strings {
    const char *const *items;
    size_t count;
};

/* ---- Reading mappings ---- */

/** A program, shared library, object file or archive: ELF, Mach-O, COFF or wasm. */
struct pk_cov_binary {
    const char *path;
    const char *architecture; /**< such as "arm64", to choose from a universal file; or NULL */
    struct pk_str content;    /**< if set, these bytes are read in place of the file */
};

struct pk_cov_mappings_opts {
    /** `progress` counts binaries. */
    PK_OPTS_HEAD;
    const char *compilation_dir; /**< replaces the directory that relative source paths start from */
    /** Also read the binaries whose build ids these profiles name, where they can be found. */
    const struct pk_merge_input *profiles;
    size_t n_profiles;
    struct pk_cov_strings debug_directories; /**< each may hold .build-id/; by default /usr/lib/debug */
    bool use_debuginfod;                     /**< also ask the servers in DEBUGINFOD_URLS */
    bool require_build_ids;                  /**< fail if one of those binaries is not found */
    PK_OPTS_TAIL;
};

/** Binaries without a mapping add nothing. If none has one, it fails with PK_ERR_FOREIGN. */
PK_API pk_cov_mappings *pk_cov_mappings_open(const struct pk_cov_binary *binaries, size_t n_binaries,
                                             const struct pk_cov_mappings_opts *opts, struct pk_error *err);
/** Close every pk_cov that was made from them first. Closing NULL is harmless. */
PK_API void pk_cov_mappings_close(pk_cov_mappings *mappings);

/* ---- The model ---- */

enum pk_cov_metric {
    PK_COV_REGIONS,
    PK_COV_FUNCTIONS,      /**< a template counts once */
    PK_COV_INSTANTIATIONS, /**< a template counts once for each use */
    PK_COV_LINES,
    PK_COV_BRANCHES, /**< each outcome of a condition counts */
    PK_COV_MCDC,     /**< conditions */
    PK_COV_N_METRICS
};

struct pk_cov_tally {
    uint32_t count, covered;
};

struct pk_cov_summary {
    struct pk_cov_tally of[PK_COV_N_METRICS];
};

/** The end is just past the last byte. */
struct pk_cov_span {
    uint32_t line, column, end_line, end_column;
};

enum pk_cov_region_kind {
    PK_COV_CODE,
    PK_COV_EXPANSION, /**< the use of a macro, or an #include inside a function */
    PK_COV_SKIPPED,   /**< comments, blank lines and what the preprocessor left out */
    PK_COV_GAP,       /**< white space between statements */
};

struct pk_cov_region {
    struct pk_cov_span span;
    uint64_t count;
    uint32_t expanded_part; /**< for an expansion, the function's part that holds its text */
    uint8_t kind;           /**< an enum pk_cov_region_kind */
    bool is_excluded;       /**< it starts on an excluded line: reports leave it out */
};

/** Both arrays are indexed by the outcome, false or true. */
struct pk_cov_branch {
    struct pk_cov_span span;
    uint64_t counts[2];
    uint32_t part;
    bool is_folded[2]; /**< the compiler knows that this outcome cannot happen, so it is not counted */
    bool is_condition; /**< of an MC/DC decision */
};

struct pk_cov_condition {
    uint32_t line, column;
    bool is_folded;
    /** Two test vectors, numbered from 1, which show that this condition alone changes the decision. They are
     *  0 if it is not covered. */
    uint32_t pair[2];
};

enum pk_cov_truth {
    PK_COV_FALSE,
    PK_COV_TRUE,
    PK_COV_NOT_EVALUATED,
};

/** A boolean expression that was compiled for MC/DC. */
struct pk_cov_decision {
    struct pk_cov_span span;
    uint32_t part;
    uint32_t n_conditions;
    uint32_t n_vectors, n_false_vectors; /**< those that ran; the ones that gave false come first */
    const struct pk_cov_condition *conditions;
    const uint8_t *vectors; /**< for each vector in turn, an enum pk_cov_truth for each condition */
};

/** A piece of a function's text: its body, or one expansion of a macro. llvm-cov calls it a file id. */
struct pk_cov_part {
    const struct pk_cov_file *file;
    uint32_t first_region, n_regions, first_branch, n_branches; /**< in the function's arrays */
};

/** A function, or one instantiation of a template or generic function. */
struct pk_cov_function {
    struct pk_str name;
    struct pk_str display_name; /**< the same, unless pk_cov_set_display_names has changed it */
    const struct pk_cov_file *file;
    uint64_t count;        /**< how often it was entered */
    uint32_t line, column; /**< where its body starts */
    struct pk_cov_summary summary;
    bool is_selected; /**< it passes the function filters */
    uint32_t main_part;
    uint32_t n_parts, n_regions, n_branches, n_decisions;
    const struct pk_cov_part *parts;
    const struct pk_cov_region *regions;
    const struct pk_cov_branch *branches;
    const struct pk_cov_decision *decisions;
};

/** The functions that start at one place. In a summary they count as their best member does. */
struct pk_cov_group {
    const struct pk_cov_function *const *functions;
    size_t n_functions;
};

struct pk_cov_file {
    const char *path;       /**< as the compiler knew it */
    const char *local_path; /**< where to read it, after the path equivalences */
    struct pk_cov_summary summary;
    const struct pk_cov_function *const *functions; /**< those whose body is here, in the binaries' order */
    const struct pk_cov_group *groups;              /**< the same functions, by position */
    size_t n_functions, n_groups;
};

/* ---- Evaluating ---- */

enum pk_cov_exclusion {
    PK_COV_EXCLUDE_BRANCHES = 1, /**< only the branches and decisions that start on these lines */
    PK_COV_EXCLUDE_ALL = 2,      /**< the lines, and all that starts on them */
    /** The same, except that a macro defined here still counts where it is used. To keep only some lines,
     *  give this for all others. */
    PK_COV_EXCLUDE_UNSELECTED = 4,
};

typedef struct pk_cov_exclusions pk_cov_exclusions;

/** Called once for each source file, before anything is counted, and only its paths are set. Calls may come
 *  on several threads at once. A function that has no line left is left out. Return false and fill `err` to
 *  fail. */
typedef bool pk_cov_exclude_fn(void *context, const struct pk_cov_file *file, pk_cov_exclusions *exclusions,
                               struct pk_error *err);
/** For such a function to call. Ranges may overlap and come in any order; `last_line` may be UINT32_MAX. */
PK_API bool pk_cov_exclude(pk_cov_exclusions *exclusions, uint32_t first_line, uint32_t last_line,
                           enum pk_cov_exclusion what, struct pk_error *err);

/** A percentage that may be left unset. */
struct pk_cov_limit {
    bool is_set;
    double percent;
};

/** A function is selected if it has any of the names, and meets any of the limits. A kind of test that is not
 *  set at all passes every function. */
struct pk_cov_function_filter {
    struct pk_cov_strings name_parts;    /**< text that the mangled name contains */
    struct pk_cov_strings name_patterns; /**< POSIX extended regular expressions */
    struct pk_cov_strings allowlists;    /**< paths of files with lines such as allowlist_fun:parse_* */
    struct pk_cov_limit lines_above, lines_below, regions_above, regions_below;
};

struct pk_cov_opts {
    /** `warn` hears of functions that do not match the profile, and of counts that went below zero. */
    PK_OPTS_HEAD;
    const pk_instr_profile *profile;   /**< counts that are in memory, in addition to any files */
    enum pk_failure_mode failure_mode; /**< for profiles that cannot be read */
    bool warn_of_each_function;        /**< instead of once for each kind of problem, with examples */
    struct pk_cov_strings sources;     /**< the files to report, in this order; by default, all */
    bool falls_back_to_all_sources;    /**< if none of those is covered, as llvm-cov's report and export do */
    /** POSIX extended regular expressions for files to leave out. As in llvm-cov, a bad one matches nothing.
     */
    struct pk_cov_strings ignore_patterns;
    struct pk_cov_strings path_equivalences; /**< each "FROM,TO"; the first that fits a file applies */
    struct pk_cov_function_filter functions; /**< the files' summaries count only the selected functions */
    pk_cov_exclude_fn *exclude;
    void *exclude_context;
    /** These two save time and memory. */
    bool without_names;   /**< functions' names are empty */
    bool without_regions; /**< functions have summaries but no parts, so views are empty */
    PK_OPTS_TAIL;
};

/** Adds up the profiles, which may be raw, indexed or text, and evaluates the mappings against them. With no
 *  profile, every count is 0. A count that went below zero, as when threads race, becomes 0. */
PK_API pk_cov *pk_cov_open(const pk_cov_mappings *mappings, const struct pk_merge_input *profiles,
                           size_t n_profiles, const struct pk_cov_opts *opts, struct pk_error *err);
/** Closing NULL is harmless. */
PK_API void pk_cov_close(pk_cov *cov);

/** The files to report: in the order of `sources`, or else by path. NULL past the end. */
PK_API size_t pk_cov_file_count(const pk_cov *cov);
PK_API const struct pk_cov_file *pk_cov_file_at(const pk_cov *cov, size_t index);
/** The sum of those files' summaries. */
PK_API const struct pk_cov_summary *pk_cov_totals(const pk_cov *cov);
/** How many functions of the chosen sources the totals lack, because the profile is of other code. */
PK_API size_t pk_cov_mismatch_count(const pk_cov *cov);
/** All functions, even those of files that are not to be reported. NULL past the end. */
PK_API size_t pk_cov_function_count(const pk_cov *cov);
PK_API const struct pk_cov_function *pk_cov_function_at(const pk_cov *cov, size_t index);

/** Copies a name for each function, such as a demangled one. No other thread may use the handle meanwhile. */
PK_API bool pk_cov_set_display_names(pk_cov *cov, const struct pk_str *names, struct pk_error *err);

/** From 0 to 100, and 0 if there is nothing to cover. */
PK_API double pk_cov_percent(struct pk_cov_tally tally);
PK_API void pk_cov_summary_add(struct pk_cov_summary *sum, const struct pk_cov_summary *more);

/* ---- Views: counts by position ---- */

/** The count from this position up to the next segment. */
struct pk_cov_segment {
    uint32_t line, column;
    uint64_t count;
    bool has_count;
    bool is_region_entry; /**< a region starts here, instead of going on after an inner one */
    bool is_gap;
};

struct pk_cov_expansion {
    const struct pk_cov_function *function;
    const struct pk_cov_region *region;
};

/** All that is known about one file, or one part of a function. Only the segments are sorted. */
struct pk_cov_view {
    const struct pk_cov_file *file;
    const struct pk_cov_segment *segments;
    const struct pk_cov_branch *const *branches;
    const struct pk_cov_decision *const *decisions;
    const struct pk_cov_expansion *expansions;
    size_t n_segments, n_branches, n_decisions, n_expansions;
};

/** An empty view, or NULL when memory is out. Each thread needs its own, and can fill it again and again. */
PK_API struct pk_cov_view *pk_cov_view_new(void);
PK_API void pk_cov_view_free(struct pk_cov_view *view);
/** Adds up all the functions that have text in the file. */
PK_API bool pk_cov_view_file(struct pk_cov_view *view, const struct pk_cov_file *file, struct pk_error *err);
/** The same for only these functions. Those without text in the file add nothing. */
PK_API bool pk_cov_view_functions(struct pk_cov_view *view, const struct pk_cov_file *file,
                                  const struct pk_cov_function *const *functions, size_t n_functions,
                                  struct pk_error *err);
/** Give the function's `main_part` for its body, or a region's `expanded_part`. */
PK_API bool pk_cov_view_part(struct pk_cov_view *view, const struct pk_cov_function *function, uint32_t part,
                             struct pk_error *err);

struct pk_cov_line {
    uint32_t number;
    bool is_code; /**< it has a count */
    bool has_several_regions;
    uint64_t count;
    const struct pk_cov_segment *wrapped;  /**< the last segment of an earlier line, or NULL */
    const struct pk_cov_segment *segments; /**< those that start on this line */
    size_t n_segments;
};

/** Steps through the lines from the view's first segment to its last. Start with a zeroed line. */
PK_API bool pk_cov_next_line(const struct pk_cov_view *view, struct pk_cov_line *line);

/* ---- Writing reports ---- */

enum pk_cov_format {
    PK_COV_FORMAT_TABLE, /**< as llvm-cov report */
    PK_COV_FORMAT_TEXT,  /**< as llvm-cov show */
    PK_COV_FORMAT_JSON,  /**< as llvm-cov export */
    PK_COV_FORMAT_LCOV,
    PK_COV_FORMAT_HTML,
    PK_COV_FORMAT_COBERTURA,
    PK_COV_FORMAT_SONAR,    /**< SonarQube's generic test coverage */
    PK_COV_FORMAT_MARKDOWN, /**< a table with the missed lines, for a CI job's summary */
    PK_COV_FORMAT_MISSED,   /**< the table of PK_COV_FORMAT_TABLE, and then the missed lines */
};

enum pk_cov_branch_style {
    PK_COV_BRANCHES_HIDDEN,
    PK_COV_BRANCH_COUNTS,
    PK_COV_BRANCH_PERCENTS,
};

/** A format looks only at the options that concern it. */
struct pk_cov_write_opts {
    /** `warn` hears of source files that cannot be read. `progress` counts files. */
    PK_OPTS_HEAD;
    enum pk_cov_format format;
    bool use_color;

    /** Tables and indexes. */
    bool hide_region_summary, hide_branch_summary, show_instantiation_summary, show_mcdc_summary;
    bool show_functions; /**< a table for each file, with a row for each function */

    /** Annotated source. */
    const char *directory; /**< write an index and a page for each file there, instead of to `path` */
    bool index_each_directory;
    bool hide_line_counts, show_regions, show_expansions, hide_instantiations, show_mcdc;
    enum pk_cov_branch_style branches;
    bool binary_counts;       /**< show 1 for every count above 0 */
    const char *title;        /**< or NULL */
    const char *created_time; /**< or NULL */
    unsigned tab_size;        /**< HTML; 0 is 2 */
    /** HTML: the percentages from which coverage is good and fair. 0 and 0 are 100 and 80. */
    double high_watermark, low_watermark;

    /** Exports. */
    bool summary_only, skip_expansions, skip_functions, skip_branches;
    bool separate_instantiations; /**< lcov: list a branch once for each instantiation */
    unsigned llvm_release;        /**< JSON: write this release's version of the format; 0 is the newest */
    PK_OPTS_TAIL;
};

/** Writes the file whole or not at all. "-" is standard output. */
PK_API bool pk_cov_write(const pk_cov *cov, const char *path, const struct pk_cov_write_opts *opts,
                         struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
