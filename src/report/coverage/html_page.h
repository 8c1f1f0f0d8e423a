/* What the index and the source pages of the HTML report share: their start, their end and links. */
#ifndef PK_REPORT_COVERAGE_HTML_PAGE_H
#define PK_REPORT_COVERAGE_HTML_PAGE_H

#include "report/coverage/writer.h"

/* Writes style.css and control.js into the report's directory. */
bool pk_cov_write_html_assets(const struct pk_cov_writer *writer, struct pk_error *err);

/* How many folders lie between the top of the report and the page of a source file or folder. */
size_t pk_cov_page_depth(struct pk_buffer *scratch, struct pk_str path);
/* Appends "../" so many times, which leads from such a page to the top. */
void pk_cov_put_way_up(struct pk_buffer *out, size_t depth);

/* Everything up to the headings. `subject` is a path, or empty. Without a directory, the page holds its style
 * and script itself. */
void pk_cov_begin_html(struct pk_buffer *out, const struct pk_cov_writer *writer, struct pk_str subject,
                       size_t depth);
void pk_cov_end_html(struct pk_buffer *out);

#endif
