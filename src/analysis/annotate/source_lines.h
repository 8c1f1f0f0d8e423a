/* Source lines with counts: see profkit/annotate.h. This has what the kinds of profile share, and the
 * reading of a source file. */
#ifndef PK_ANALYSIS_ANNOTATE_SOURCE_LINES_H
#define PK_ANALYSIS_ANNOTATE_SOURCE_LINES_H

#include "analysis/profile.h"
#include "base/filter.h"
#include "base/intern.h"
#include "base/lines.h"
#include "base/sort.h"
#include "profkit/annotate.h"
#include "profkit/repair.h"

struct pk_source_lines {
    PK_VEC(struct pk_source_file) files;
    struct pk_interner paths;
    struct pk_source_line *lines;
};

/* Reads the file into `in`, from where a prefix moves it, if one does. The error says what to do. */
bool pk_source_file_read(const struct pk_source_file *file, const struct pk_path_prefix *prefixes,
                         size_t n_prefixes, struct pk_input *in, struct pk_lines *text, struct pk_error *err);

/* Warns of the first few files that cannot be read, then of their number: a Rust program lacks dozens. */
struct pk_unread_files {
    struct pk_warner warner;
    size_t count;
};

void pk_unread_files_note(struct pk_unread_files *unread, const struct pk_error *err);
void pk_unread_files_finish(const struct pk_unread_files *unread);

/* A sentence on what the counts mean, or NULL if they are those of the lines. */
const char *pk_source_lines_caveat(const pk_profile *profile);

/* Whether the filter passes the symbol or its readable name. Lack of memory shows in pk_filter_finish. */
bool pk_filter_passes_symbol(struct pk_filter *filter, struct pk_str symbol);

struct pk_line_counter {
    const pk_profile *profile;
    const char *binary_path;
    struct pk_warner warner;
    struct pk_filter filter;
    struct pk_interner *paths;
    PK_VEC(struct pk_keyed) counts; /* a path's number << 32 | a line, and a count to add to it */
};

bool pk_count_sampled_lines(struct pk_line_counter *counter, struct pk_error *err);
bool pk_count_covered_lines(struct pk_line_counter *counter, struct pk_error *err);
bool pk_count_entry_lines(struct pk_line_counter *counter, struct pk_error *err);

#endif
