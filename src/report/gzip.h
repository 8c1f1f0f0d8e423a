/* gzip, which pprof's files and the report page's data are packed in. */
#ifndef PK_REPORT_GZIP_H
#define PK_REPORT_GZIP_H

#include "base/buffer.h"

/* Appends a gzip stream. False when memory is out. */
bool pk_put_gzip(struct pk_buffer *out, struct pk_str plain, int level);

#endif
