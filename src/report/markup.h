/* Users' text inside HTML, XML or Markdown, where it must stay text. */
#ifndef PK_REPORT_MARKUP_H
#define PK_REPORT_MARKUP_H

#include "base/buffer.h"

/* For the content of an element, or an attribute's value in either kind of quotes. XML cannot hold control
 * characters or bytes that are not UTF-8, even as references, so those are spelled \xHH. Tabs stay. */
void pk_put_markup_text(struct pk_buffer *out, struct pk_str text);
/* For a relative link to a file: every byte but letters, digits and "/._-" is percent-encoded. */
void pk_put_url_path(struct pk_buffer *out, struct pk_str path);
/* For Markdown, in a table's cell too. */
void pk_put_markdown_text(struct pk_buffer *out, struct pk_str text);

#endif
