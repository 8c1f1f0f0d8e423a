/* `report`: one HTML file that holds its style, its script and its data. */
#ifndef PK_REPORT_HTML_H
#define PK_REPORT_HTML_H

#include "base/buffer.h"
#include "report/html_request.h"

bool pk_put_html(struct pk_buffer *out, const struct pk_html_request *request, struct pk_error *err);

#endif
