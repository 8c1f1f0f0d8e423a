/* The bulk of the page's data, as columns: a line of text for each row. A column is cut into blocks, and each
 * block is an element that holds gzip in base64. page/columns.js inflates only the blocks that a view needs,
 * so the page opens quickly whatever the profile's size. */
#ifndef PK_REPORT_HTML_COLUMNS_H
#define PK_REPORT_HTML_COLUMNS_H

#include "base/buffer.h"
#include "base/job.h"

struct pk_html_column {
    const char *name;
    size_t n_rows, rows_per_block;
    /* Appends a row's text, which has no newline. It is called from several threads. */
    void (*put_row)(struct pk_buffer *out, const void *context, size_t row);
    const void *context;
};

bool pk_html_put_column(struct pk_buffer *out, const struct pk_html_column *column, const struct pk_job *job,
                        struct pk_error *err);
/* One block, for a column whose rows are made in turn. Lack of memory, also in `rows`, is `out`'s failure. */
void pk_html_put_block(struct pk_buffer *out, const char *column, size_t rows_per_block,
                       const struct pk_buffer *rows);

#endif
