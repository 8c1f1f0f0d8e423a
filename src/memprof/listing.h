/* The parts of llvm-profdata's listing of a heap profile that cannot be read back. False when memory is out.
 */
#ifndef PK_MEMPROF_LISTING_H
#define PK_MEMPROF_LISTING_H

#include "memprof/raw.h"

/* A comment that counts the cold and hot allocations. */
bool pk_heap_list_summary(struct pk_buffer *out, const pk_memprof *profile);
/* A raw profile in full, with names. It is the profile's only input. */
bool pk_heap_list_run(struct pk_buffer *out, const pk_memprof *profile, const struct pk_heap_run *run);

#endif
