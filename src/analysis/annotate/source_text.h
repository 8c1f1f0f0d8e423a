/* The text of a source file that has counts. */
#ifndef PK_ANALYSIS_ANNOTATE_SOURCE_TEXT_H
#define PK_ANALYSIS_ANNOTATE_SOURCE_TEXT_H

#include "base/lines.h"
#include "profkit/annotate.h"
#include "profkit/repair.h"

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

#endif
