/* `show --memory`, in llvm-profdata 22's words. A raw profile is listed in full, with names. Any other is
 * printed as the YAML that `merge` reads. */
#ifndef PK_REPORT_LLVM_MEMPROF_SHOW_H
#define PK_REPORT_LLVM_MEMPROF_SHOW_H

#include "base/buffer.h"
#include "profkit/memprof.h"

/* Reads the file into `profile`, which must be empty. */
bool pk_memprof_show(const char *path, pk_memprof *profile, struct pk_buffer *out, struct pk_error *err);

#endif
