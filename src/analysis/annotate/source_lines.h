/* Source lines with counts: see profkit/annotate.h. This has what the kinds of profile share. */
#ifndef PK_ANALYSIS_ANNOTATE_SOURCE_LINES_H
#define PK_ANALYSIS_ANNOTATE_SOURCE_LINES_H

#include "analysis/binaries.h"
#include "analysis/profile.h"
#include "base/filter.h"
#include "base/intern.h"
#include "base/sort.h"
#include "profkit/annotate.h"

struct pk_source_lines {
    PK_VEC(struct pk_source_file) files;
    struct pk_interner paths;
    struct pk_source_line *lines;
    struct pk_map starts; /* from the hash of a function's name to a path's number << 32 | its first line */
};

/* pk_source_lines_open, which also fills `starts`. With samples, that is the first line that has a count. */
pk_source_lines *pk_source_lines_open_with_starts(const pk_profile *profile, const char *binary_path,
                                                  const struct pk_source_lines_opts *opts,
                                                  struct pk_error *err);

/* A sentence on what the counts mean, or NULL if they are those of the lines. */
const char *pk_source_lines_caveat(const pk_profile *profile);

/* Whether the filter passes the symbol or its readable name. Lack of memory shows in pk_filter_finish. */
bool pk_filter_passes_symbol(struct pk_filter *filter, struct pk_str symbol);

struct pk_line_counter {
    const pk_profile *profile;
    struct pk_binaries binaries;
    struct pk_warner warner;
    struct pk_filter filter;
    struct pk_interner *paths;
    PK_VEC(struct pk_keyed) counts; /* a path's number << 32 | a line, and a count to add to it */
    struct pk_map *starts;          /* NULL if they are not wanted */
};

/* Notes that a function has the line which `place` stands for, as in `counts`. False when memory is out. */
bool pk_note_function_line(struct pk_line_counter *counter, uint64_t name_hash, uint64_t place);

bool pk_count_sampled_lines(struct pk_line_counter *counter, struct pk_error *err);
bool pk_count_covered_lines(struct pk_line_counter *counter, struct pk_error *err);
bool pk_count_entry_lines(struct pk_line_counter *counter, struct pk_error *err);

#endif
