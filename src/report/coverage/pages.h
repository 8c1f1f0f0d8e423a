/* A report as a directory, laid out as llvm-cov does: DIR/index.EXT and DIR/coverage/PATH.EXT. */
#ifndef PK_REPORT_COVERAGE_PAGES_H
#define PK_REPORT_COVERAGE_PAGES_H

#include "base/output.h"
#include "report/coverage/writer.h"

/* Appends the place of a source file's page inside the directory, such as "coverage/src/main.c.html". For a
 * folder, whose path ends in a slash or is empty, that is "coverage/src/index.html". It never leads out of
 * the directory: a leading ".." becomes "__". */
void pk_cov_put_page_name(struct pk_buffer *out, struct pk_str path, const char *extension);

/* These open a file in the directory, and make any folders that it needs. Commit or discard the output, which
 * borrows its path from `name`, and then release that buffer. */
bool pk_cov_open_page(struct pk_output *out, struct pk_buffer *name, const struct pk_cov_writer *writer,
                      struct pk_str path, const char *extension, struct pk_error *err);
/* For a file at the top, such as "index.html". */
bool pk_cov_open_top_file(struct pk_output *out, struct pk_buffer *name, const struct pk_cov_writer *writer,
                          const char *file_name, struct pk_error *err);

#endif
