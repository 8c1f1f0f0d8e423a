/* Summaries that name the lines which never ran, for a terminal or for a CI job's page. */
#ifndef PK_REPORT_COVERAGE_MISSED_H
#define PK_REPORT_COVERAGE_MISSED_H

#include "report/coverage/writer.h"

/* The table of `report`, and then a line such as "src/parse.c: 12-15, 20" for each file that has missed
 * lines. */
bool pk_cov_write_missed(const struct pk_cov_writer *writer, struct pk_error *err);
/* One table with both, in GitHub's Markdown. */
bool pk_cov_write_markdown(const struct pk_cov_writer *writer, struct pk_error *err);

/* The file's path from that folder if it lies below it, and else its whole path. */
struct pk_str pk_cov_path_below(const struct pk_cov_file *file, const char *folder);

#endif
