#include "gen/perf/stream.h"

#include <stdlib.h>

#include "base/input.h"
#include "os/file.h"

enum {
    FIRST_CAPACITY = 256 << 10,
    MAX_COPY_BYTES = 64 << 20, // of headers, which are small unless damaged
};

bool pk_stream_open(struct pk_stream *stream, const char *path, struct pk_stream_meter *meter,
                    struct pk_error *err) {
    *stream = (struct pk_stream){.fd = pk_os_open_input(path), .meter = meter};
    struct pk_os_status status;
    if (stream->fd < 0 || !pk_os_status_of(stream->fd, &status)) return pk_fail_errno(err, NULL, "open");
    stream->is_file = status.kind == PK_OS_REGULAR && pk_os_is_at_start(stream->fd);
    stream->size = status.size_bytes;
    if (stream->is_file) meter->total_bytes += stream->size;
    return true;
}

void pk_stream_close(struct pk_stream *stream) {
    pk_os_close(stream->fd);
    free(stream->buffer);
    *stream = (struct pk_stream){.fd = -1};
}

bool pk_stream_refill(struct pk_stream *stream, size_t size, struct pk_error *err) {
    if (stream->n_ready) memmove(stream->buffer, stream->next, stream->n_ready);
    stream->next = stream->buffer;
    if (size > stream->capacity) {
        size_t capacity = PK_MAX(2 * size, FIRST_CAPACITY);
        uint8_t *grown = realloc(stream->buffer, capacity);
        if (!grown) return pk_fail_nomem(err);
        stream->next = stream->buffer = grown;
        stream->capacity = capacity;
    }
    while (stream->n_ready < size) {
        int64_t got =
            pk_os_read(stream->fd, stream->buffer + stream->n_ready, stream->capacity - stream->n_ready);
        if (got < 0) return pk_fail_errno(err, NULL, "read");
        if (got == 0) break;
        stream->n_ready += (size_t)got;
        stream->meter->done_bytes += (uint64_t)got;
        if (!pk_job_advance(stream->meter->job, stream->meter->done_bytes, stream->meter->total_bytes, err))
            return false;
    }
    return true;
}

static bool fail_cut(uint64_t offset, const char *what, struct pk_error *err) {
    return pk_fail_at(err, PK_ERR_TRUNCATED, offset, "truncated: the recording ends inside %s", what);
}

bool pk_stream_need(struct pk_stream *stream, size_t size, const char *what, struct pk_error *err) {
    if (!pk_stream_fill(stream, size, err)) return false;
    return stream->n_ready >= size || fail_cut(stream->offset, what, err);
}

bool pk_stream_skip(struct pk_stream *stream, uint64_t size, const char *what, struct pk_error *err) {
    while (size) {
        if (!pk_stream_need(stream, 1, what, err)) return false;
        size_t step = PK_MIN(size, stream->n_ready);
        pk_stream_consume(stream, step);
        size -= step;
    }
    return true;
}

static bool copy_from_pipe(struct pk_stream *stream, uint64_t offset, size_t size, uint8_t *to,
                           const char *what, struct pk_error *err) {
    uint64_t distance = offset - stream->offset;
    if (distance > MAX_COPY_BYTES)
        return pk_fail_at(err, PK_ERR_UNSUPPORTED, offset, "cannot reach %s in a pipe; name the file instead",
                          what);
    if (!pk_stream_need(stream, distance + size, what, err)) return false;
    memcpy(to, stream->next + distance, size);
    return true;
}

static bool copy_from_file(const struct pk_stream *stream, uint64_t offset, size_t size, uint8_t *to,
                           const char *what, struct pk_error *err) {
    if (offset > stream->size || size > stream->size - offset) return fail_cut(stream->size, what, err);
    const struct pk_input file = {.fd = stream->fd, .size = stream->size};
    return pk_input_copy(&file, offset, size, to, what, err);
}

uint8_t *pk_stream_copy(struct pk_stream *stream, uint64_t offset, uint64_t size, const char *what,
                        struct pk_error *err) {
    if (size > MAX_COPY_BYTES) {
        pk_error_set(err, PK_ERR_MALFORMED, "damaged: the size of %s is impossible", what);
        pk_error_at_offset(err, offset);
        return NULL;
    }
    uint8_t *copy = malloc(size + 1);
    if (!copy) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (size == 0) return copy;
    bool ok = stream->is_file ? copy_from_file(stream, offset, size, copy, what, err)
                              : copy_from_pipe(stream, offset, size, copy, what, err);
    if (ok) return copy;
    free(copy);
    return NULL;
}
