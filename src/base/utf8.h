/* UTF-8 (RFC 3629). Names are any bytes, but several output formats take only this. */
#ifndef PK_BASE_UTF8_H
#define PK_BASE_UTF8_H

#include "base/buffer.h"
#include "base/printable.h"
#include "base/str.h"

#define PK_BOM "\xef\xbb\xbf"

static inline bool pk_has_bom(struct pk_str text) {
    return pk_str_starts_with(text, PK_STR(PK_BOM));
}

/* Appends the text, with \xHH for each byte that is in no well-formed sequence. */
void pk_put_utf8(struct pk_buffer *out, struct pk_str text);

#endif
