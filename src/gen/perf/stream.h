/* A file or a pipe, read once from front to back through a small buffer. Unlike a pk_input it never holds a
 * whole pipe, as recordings can be larger than memory. Errors do not name the file. */
#ifndef PK_GEN_PERF_STREAM_H
#define PK_GEN_PERF_STREAM_H

#include "base/job.h"

/* The progress through the files of one recording. Each stream adds to it. */
struct pk_stream_meter {
    const struct pk_job *job;
    uint64_t done_bytes, total_bytes;
};

struct pk_stream {
    int fd;
    bool is_file; /* it has a size and can be read anywhere */
    uint64_t size;
    uint64_t offset;     /* of the next byte */
    const uint8_t *next; /* `n_ready` bytes, valid until the next fill */
    size_t n_ready;
    uint8_t *buffer;
    size_t capacity;
    struct pk_stream_meter *meter;
};

/* "-" is standard input. Close the stream whatever the result. */
bool pk_stream_open(struct pk_stream *stream, const char *path, struct pk_stream_meter *meter,
                    struct pk_error *err);
void pk_stream_close(struct pk_stream *stream);

bool pk_stream_refill(struct pk_stream *stream, size_t size, struct pk_error *err);

/* Makes at least `size` bytes ready, or all that are left. */
static inline bool pk_stream_fill(struct pk_stream *stream, size_t size, struct pk_error *err) {
    return stream->n_ready >= size || pk_stream_refill(stream, size, err);
}

static inline void pk_stream_consume(struct pk_stream *stream, size_t size) {
    stream->next += size;
    stream->n_ready -= size;
    stream->offset += size;
}

/* For these three, meeting the end is truncation inside `what`. */
bool pk_stream_need(struct pk_stream *stream, size_t size, const char *what, struct pk_error *err);
bool pk_stream_skip(struct pk_stream *stream, uint64_t size, const char *what, struct pk_error *err);
/* A copy, for the caller to free, of bytes anywhere in a file, or not far ahead in a pipe. */
uint8_t *pk_stream_copy(struct pk_stream *stream, uint64_t offset, uint64_t size, const char *what,
                        struct pk_error *err);

#endif
