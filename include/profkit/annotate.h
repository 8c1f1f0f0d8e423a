/* A profile's counts on source lines and on basic blocks.
 *
 * Results borrow from the profile, which must outlive them. The caller closes them, and any number of threads
 * may read them. Structs that are handed out singly may gain fields at their end. */
#ifndef PROFKIT_ANNOTATE_H
#define PROFKIT_ANNOTATE_H

#include "profkit/analysis.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Source lines ---- */

struct pk_source_line {
    uint32_t line;
    uint64_t count; /**< of all inlined copies, contexts and instances of a template together */
};

struct pk_source_file {
    struct pk_str path;                 /**< as the compiler saw it; a NUL follows */
    const struct pk_source_line *lines; /**< those that have a count, even of 0, in order; at least one */
    size_t n_lines;
    uint64_t max_count;
};

struct pk_source_lines_opts {
    /** `warn` hears of counts that have no line. */
    PK_OPTS_HEAD;
    /** A POSIX extended regular expression for mangled or readable names, or NULL for all. What was inlined
     *  into a chosen function is chosen too. */
    const char *functions;
    /** More binaries that the profile has counts of, such as the program's shared libraries. */
    const char *const *other_binaries;
    size_t n_other_binaries;
    const char *architecture; /**< such as "arm64", to choose from a universal file; or NULL */
    PK_OPTS_TAIL;
};

typedef struct pk_source_lines pk_source_lines;

/** Samples need the binary's debug lines. Front-end instrumentation needs its coverage mapping, and gets the
 *  counts that llvm-cov shows. IR instrumentation needs debug lines, and has a count only on each function's
 *  first line: its `entry_count` if the profile has those, or else its `max_count`. `opts` may be NULL. */
PK_API pk_source_lines *pk_source_lines_open(const pk_profile *profile, const char *binary_path,
                                             const struct pk_source_lines_opts *opts, struct pk_error *err);
PK_API void pk_source_lines_close(pk_source_lines *lines);
PK_API size_t pk_source_file_count(const pk_source_lines *lines);
/** By falling `max_count`. NULL past the end. */
PK_API const struct pk_source_file *pk_source_file_at(const pk_source_lines *lines, size_t index);

/* ---- Basic blocks ---- */

enum pk_weight_origin {
    PK_WEIGHT_UNKNOWN,
    PK_WEIGHT_SAMPLED, /**< the largest count among the block's own instructions */
    PK_WEIGHT_CLASS,   /**< that of a block which always runs as often */
    PK_WEIGHT_FLOW,    /**< what goes into a block comes out of it */
    PK_WEIGHT_ENTRY,   /**< it runs once for each call: the head samples plus one, as for the compiler */
};

struct pk_weighted_block {
    uint64_t start, end; /**< addresses */
    uint64_t weight;
    enum pk_weight_origin origin;
    uint32_t leader;    /**< the first of the blocks that always run as often */
    struct pk_str file; /**< of its first instruction that has a line; or empty */
    uint32_t line;
};

/** For the end of an edge: the function's callers, and whatever an indirect jump leads to. */
#define PK_EDGE_OUTSIDE UINT32_MAX
#define PK_EDGE_INDIRECT (UINT32_MAX - 1)

struct pk_weighted_edge {
    uint32_t from, to; /**< indexes of blocks */
    uint64_t weight;
    bool is_known;
};

struct pk_blocks_opts {
    PK_OPTS_HEAD;
    const char *architecture; /**< such as "arm64", to choose from a universal file; or NULL */
    PK_OPTS_TAIL;
};

typedef struct pk_blocks pk_blocks;

/** The machine code of one function, weighed by a sample profile. `function` is its symbol, or a regular
 *  expression that fits the mangled or readable name of only one. `opts` may be NULL. */
PK_API pk_blocks *pk_blocks_open(const pk_profile *profile, const char *binary_path, const char *function,
                                 const struct pk_blocks_opts *opts, struct pk_error *err);
PK_API void pk_blocks_close(pk_blocks *blocks);
PK_API struct pk_str pk_blocks_function(const pk_blocks *blocks);
/** Blocks are in order of address. NULL past the end. */
PK_API const struct pk_weighted_block *pk_blocks_at(const pk_blocks *blocks, size_t index);
PK_API const struct pk_weighted_edge *pk_blocks_edge_at(const pk_blocks *blocks, size_t index);

#ifdef __cplusplus
}
#endif
#endif
