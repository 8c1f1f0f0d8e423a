/* `show --memory`, in llvm-profdata 22's words. A raw profile is listed in full, with names. Any other is
 * printed as the YAML that `merge` reads. */
#ifndef PK_REPORT_LLVM_MEMPROF_SHOW_H
#define PK_REPORT_LLVM_MEMPROF_SHOW_H

#include "memprof/model.h"

/* Reads the file into `profile`, which must be empty. */
bool pk_memprof_show(const char *path, pk_memprof *profile, struct pk_buffer *out, struct pk_error *err);

/* False when memory is out. */
bool pk_report_heap_yaml(struct pk_buffer *out, const pk_memprof *profile);

#endif
