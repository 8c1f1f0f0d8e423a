/* The report's annotated source: of each file, the text around the lines that have a count. */
#ifndef PK_REPORT_HTML_SOURCE_H
#define PK_REPORT_HTML_SOURCE_H

#include "base/intern.h"
#include "base/json.h"
#include "profkit/annotate.h"
#include "report/html_request.h"

struct pk_html_source {
    const struct pk_html_request *request;
    pk_source_lines *lines;      /* NULL without a binary */
    uint32_t *file_of_path;      /* by the number of a path of `lines`: its file's index plus one, or 0 */
    struct pk_interner warnings; /* on how well the binaries fit the profile */
    bool out_of_memory;
};

/* Release the source whatever the result. */
bool pk_html_source_open(struct pk_html_source *source, const struct pk_html_request *request,
                         struct pk_error *err);
void pk_html_source_deinit(struct pk_html_source *source);

/* Where a function starts. Files count from 1, and both numbers are 0 if that is not known. */
struct pk_html_place {
    uint32_t file, line;
};
struct pk_html_place pk_html_source_place(const struct pk_html_source *source,
                                          const struct pk_function *function);

/* Appends the column "source" to `out`, and adds the list of files and the warnings to the open object. */
bool pk_html_source_put(struct pk_buffer *out, struct pk_json *summary, const struct pk_html_source *source,
                        struct pk_error *err);

#endif
