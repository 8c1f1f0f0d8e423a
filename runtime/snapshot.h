/* Ordinary, compact profiles in memory: for streams, and for the buffer functions. */
#ifndef PK_RT_SNAPSHOT_H
#define PK_RT_SNAPSHOT_H

#include "counts.h"

#pragma GCC visibility push(hidden)

/* With no value entries at all, and with all that there are now. */
uint64_t pk_rt_snapshot_least_size(void);
uint64_t pk_rt_snapshot_size(enum pk_rt_share share);
/* Fills `size` bytes, which are at least the least size. */
void pk_rt_snapshot_write(enum pk_rt_share share, uint8_t *out, uint64_t size);
/* The snapshot of the unsaved counts that was written last has reached its file. */
void pk_rt_snapshot_settle(const uint8_t *snapshot);

/* Whether a profile, by any runtime, is of this very module. */
bool pk_rt_snapshot_is_compatible(const uint8_t *bytes, uint64_t size);
/* Adds it to this process's counts: all of it, or, returning false, none. */
bool pk_rt_snapshot_merge(const uint8_t *bytes, uint64_t size);

#pragma GCC visibility pop
#endif
