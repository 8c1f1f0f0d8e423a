/* Compact profiles, with no spare room and no alignment to pages: for a finished run, a stream or a buffer.
 */
#ifndef PK_RT_SNAPSHOT_H
#define PK_RT_SNAPSHOT_H

#include "core/profile.h"
#include "counts.h"
#include "files.h"

#pragma GCC visibility push(hidden)

uint64_t pk_rt_snapshot_size(enum pk_rt_share share);
/* Fills `size` bytes with this process's own counts. If values do not fit, the rarest are left out. */
bool pk_rt_snapshot_to_memory(uint8_t *out, uint64_t size);
/* These write the unsaved counts, which are then permanent. The second adds them to the end of a regular
 * file, whole or not at all, and says where; the caller holds PK_RT_APPENDING. */
bool pk_rt_snapshot_to_stream(FILE *file, int fd);
bool pk_rt_snapshot_to_file(int fd, struct pk_rt_written *written);

/* Adds a profile from pk_rt_profile_parse_own to this process's counts. */
void pk_rt_snapshot_merge(const struct pk_rt_profile *profile, uint64_t size);

/* How a profile is added to a file that must stay valid through a kill. The first lengthens the file by a
 * profile of `size` bytes that has no functions, only padding, and leaves the sink after its header. Once the
 * body is in that padding, the second writes the real header, in one call. */
bool pk_rt_snapshot_open_gap(struct pk_rt_file_sink *file, uint64_t size);
bool pk_rt_snapshot_close_gap(struct pk_rt_file_sink *file, struct pk_rt_shape shape);

#pragma GCC visibility pop
#endif
