/* A segment is one module's raw profile, alone in its file and laid out so that a process can count into it.
 */
#ifndef PK_RT_SEGMENT_H
#define PK_RT_SEGMENT_H

#include "value_area.h"

#include <sys/stat.h>

#pragma GCC visibility push(hidden)

/* From about this size, reserving and freeing blocks costs less than writing zeros and copying the file. */
enum {
    PK_RT_LARGE_SEGMENT = 128 * 1024
};

/* Where this module's segments have their counters and bitmap, and where their value areas begin. */
struct pk_rt_shape pk_rt_segment_shape(void);
/* Where PK_RT_COUNTERS or PK_RT_BITMAP begins. */
uint64_t pk_rt_segment_offset(size_t region);

/* The note of any module's profile, or NULL if another runtime wrote it. */
const struct pk_rt_note *pk_rt_segment_note(const struct pk_rt_profile *profile);
/* Whether the profile is a segment that was made for this module. It may have been damaged since. */
bool pk_rt_segment_is_own(const struct pk_rt_profile *profile);
/* The size of any module's profile, segment or not, that was parsed from `size` bytes. 0 if it is damaged. */
uint64_t pk_rt_segment_extent(const struct pk_rt_profile *profile, uint64_t size);

/* Makes an empty file a blank segment, and returns its size. A file that `is_named` is valid throughout. 0 on
 * failure. */
uint64_t pk_rt_segment_create(int fd, pk_rt_demand *demand, bool is_named);

/* Also completes what a killed process left half done. */
bool pk_rt_segment_is_intact(struct pk_rt_view view, bool checks_records);
/* Checks a segment that has just been claimed, and breaks its seal. With `is_trusted`, it checks only the
 * parts that a kill can leave half done. */
bool pk_rt_segment_open(struct pk_rt_view view, const struct stat *file, bool is_trusted);
/* Spares the next user a full check. */
void pk_rt_segment_seal(struct pk_rt_view view, const char *path);

/* Gives the value blocks the room they demand. The view may move, even on failure. */
bool pk_rt_segment_grow(struct pk_rt_view *view, int fd, pk_rt_demand *demand);

enum pk_rt_reservation {
    PK_RT_RESERVED,
    PK_RT_NO_ROOM,
    PK_RT_NO_WAY /* but to write to it */
};

/* Gives that part of a file its blocks. */
enum pk_rt_reservation pk_rt_segment_reserve(int fd, uint64_t offset, uint64_t size);

#pragma GCC visibility pop
#endif
