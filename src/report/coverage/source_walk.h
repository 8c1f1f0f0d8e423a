/* Walks annotated source, and leaves its looks to a renderer.
 *
 * A page is one frame for the whole file, or one for each selected function. A frame is a run of lines. After
 * a line come, as the options ask: a frame for each macro used on it, one for each instantiation that ends on
 * it, its branches and its decisions. */
#ifndef PK_REPORT_COVERAGE_SOURCE_WALK_H
#define PK_REPORT_COVERAGE_SOURCE_WALK_H

#include "report/coverage/writer.h"

enum pk_cov_frame_kind {
    PK_COV_FRAME_FILE,
    PK_COV_FRAME_FUNCTION,
    PK_COV_FRAME_INSTANTIATION,
    PK_COV_FRAME_EXPANSION,
};

struct pk_cov_frame {
    struct pk_cov_worker *worker; /* write to its `out` */
    enum pk_cov_frame_kind kind;
    const struct pk_cov_frame *parent;
    unsigned depth, n_expansions; /* how many frames are around it; how many of these and it are expansions */
    const struct pk_cov_function *function; /* NULL for a file */
    const struct pk_cov_view *view; /* `begin_frame` and `end_frame` can count on it only for a file */
    const struct pk_cov_text *text;
};

struct pk_cov_shown_line {
    struct pk_cov_line counts;
    struct pk_str text;
    uint32_t expansion_column; /* where the macro that is shown next starts, or 0 */
};

/* The first four may not be NULL. `frame` is the one that holds the line. */
struct pk_cov_renderer {
    const char *extension; /* of its pages */
    void (*line)(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line);
    /* Some that start on the line just shown, or decisions that end on it. They may be called repeatedly. */
    void (*branches)(const struct pk_cov_frame *frame, const struct pk_cov_branch *const *branches, size_t n);
    void (*decisions)(const struct pk_cov_frame *frame, const struct pk_cov_decision *const *decisions,
                      size_t n);
    void (*unexecuted_instantiation)(const struct pk_cov_frame *frame,
                                     const struct pk_cov_function *function);

    void (*begin_page)(struct pk_cov_worker *worker, const struct pk_cov_file *file);
    void (*end_page)(struct pk_cov_worker *worker, const struct pk_cov_file *file);
    void (*begin_frame)(const struct pk_cov_frame *frame);
    void (*end_frame)(const struct pk_cov_frame *frame);
    /* Before the frame of a line's second or later macro: the line again, to mark which macro it is. */
    void (*repeat_line)(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line);
    /* After the last thing that follows a line, if anything does. */
    void (*end_insets)(const struct pk_cov_frame *frame);
    /* Its text for an instantiation's lines depends only on the regions, so that it can be copied. */
    bool can_copy_lines;
};

/* Writes a page for each file, in parallel: to the directory if there is one, else one after another. A file
 * that cannot be read has no page. The renderer finds `context` in the worker. */
bool pk_cov_write_pages(const struct pk_cov_writer *writer, const struct pk_cov_renderer *renderer,
                        void *context, struct pk_error *err);

/* Whether a file has anything to show, if its source can be read. */
bool pk_cov_has_page(const struct pk_cov_writer *writer, const struct pk_cov_file *file);

/* Whether the line has regions with other counts than its own, which llvm-cov would mark. */
bool pk_cov_has_region_markers(const struct pk_cov_line *line);

/* A count in at most five bytes, cut to three digits: 987654321 is "987M". */
struct pk_cov_count_text {
    char text[8];
    size_t len;
};
struct pk_cov_count_text pk_cov_count_text(uint64_t count);

#endif
