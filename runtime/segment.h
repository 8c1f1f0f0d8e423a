/* A segment is one module's raw profile in a file, laid out so that a process can count into it. */
#ifndef PK_RT_SEGMENT_H
#define PK_RT_SEGMENT_H

#include "value_area.h"

#include <sys/stat.h>

#pragma GCC visibility push(hidden)

/* The runtime's own record, in the padding after a segment's function records. */
struct pk_rt_note {
    uint64_t magic, signature, size;
    uint64_t seal; /* the file's time of modification when its last user left it in good order, or 0 */
    uint64_t n_claims;
};

/* Where this module's segments have their counters and bitmap, and where their value areas begin. */
struct pk_rt_shape pk_rt_segment_shape(void);

/* The note of any module's profile, or NULL if another runtime wrote it. */
const struct pk_rt_note *pk_rt_segment_note(const struct pk_rt_profile *profile);

/* Appends a blank segment at `offset`, a page boundary at or past the end of the file, and returns its
 * size. The file is valid throughout. Returns 0 on failure; the caller then cuts the file back. */
uint64_t pk_rt_segment_create(int fd, uint64_t offset, pk_rt_demand *demand);

/* Checks a segment that has just been claimed, and breaks its seal. */
bool pk_rt_segment_open(struct pk_rt_view view, const struct stat *file);
/* Spares the next user a full check. */
void pk_rt_segment_seal(struct pk_rt_view view, const char *path);

/* Gives the value blocks the room they demand. The view may move, even on failure. Only the last segment
 * of a file can become longer. */
bool pk_rt_segment_grow(struct pk_rt_view *view, int fd, uint64_t offset, pk_rt_demand *demand);

/* Gives that part of a file its blocks. */
bool pk_rt_segment_reserve(int fd, uint64_t offset, uint64_t size);

#pragma GCC visibility pop
#endif
