/* A destination for bytes. The code that writes a profile also sizes, hashes and verifies one, by being
 * given a different sink. The first failure sticks. */
#ifndef PK_RT_SINK_H
#define PK_RT_SINK_H

#include "support.h"

#pragma GCC visibility push(hidden)

enum pk_rt_sink_kind {
    PK_RT_SINK_MEMORY,
    PK_RT_SINK_FILE,
    PK_RT_SINK_COMPARE,
    PK_RT_SINK_HASH
};

struct pk_rt_sink {
    enum pk_rt_sink_kind kind;
    uint64_t position;    /* of the next byte, from the start of the profile */
    bool failed;          /* a write failed (see errno), or the comparison did */
    uint8_t *memory;      /* MEMORY, COMPARE: the start of the profile */
    int fd;               /* FILE */
    uint64_t file_offset; /* FILE: the start of the profile */
    size_t n_buffered;    /* FILE: all such sinks share a buffer, so use one at a time */
    uint64_t hash;        /* HASH */
};

void pk_rt_sink_put(struct pk_rt_sink *sink, const void *bytes, size_t size);
void pk_rt_sink_put64(struct pk_rt_sink *sink, uint64_t value);
/* Puts `byte` until `position` is reached. */
void pk_rt_sink_fill_to(struct pk_rt_sink *sink, uint64_t position, uint8_t byte);
/* Writes what is buffered. Returns whether everything so far has succeeded. */
bool pk_rt_sink_flush(struct pk_rt_sink *sink);

bool pk_rt_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

#pragma GCC visibility pop
#endif
