#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Large enough that system calls are rare, small enough to stay in the cache. */
enum {
    FLUSH_BYTES = 256 << 10
};

static void write_to_file(struct pk_buffer *buf, const uint8_t *bytes, size_t size) {
    buf->flushed_bytes += size;
    while (size && !buf->failure) {
        ssize_t written = write(buf->fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            buf->failure = errno;
        }
    }
}

void pk_buffer_flush(struct pk_buffer *buf) {
    if (!buf->has_file) return;
    write_to_file(buf, buf->bytes, buf->size);
    buf->size = 0;
}

uint8_t *pk_buffer_make_room(struct pk_buffer *buf, size_t size) {
    if (buf->capacity >= FLUSH_BYTES) pk_buffer_flush(buf);
    if (buf->failure) return NULL;
    if (buf->capacity - buf->size <= size) {
        size_t capacity = PK_MAX(PK_MAX(2 * buf->capacity, buf->size + size + 1), 256);
        uint8_t *grown = size < SIZE_MAX / 4 ? realloc(buf->bytes, capacity) : NULL;
        if (!grown) {
            buf->failure = ENOMEM;
            return NULL;
        }
        buf->bytes = grown;
        buf->capacity = capacity;
    }
    return buf->bytes + buf->size;
}

void pk_put_large(struct pk_buffer *buf, const void *bytes, size_t size) {
    if (buf->has_file && size >= FLUSH_BYTES) {
        pk_buffer_flush(buf);
        write_to_file(buf, bytes, size);
        return;
    }
    uint8_t *room = pk_buffer_make_room(buf, size);
    if (!room) return;
    memcpy(room, bytes, size);
    buf->size += size;
}

void pk_put_repeated(struct pk_buffer *buf, char c, size_t n) {
    uint8_t *room = pk_buffer_room(buf, n);
    if (!room) return;
    memset(room, c, n);
    buf->size += n;
}

void pk_put_long_decimal(struct pk_buffer *buf, uint64_t value) {
    enum {
        MAX_DIGITS = 20
    };
    uint8_t *room = pk_buffer_room(buf, MAX_DIGITS);
    if (!room) return;
    uint8_t digits[2 * MAX_DIGITS] = {0}; // the second half lets the copy have a fixed size
    uint8_t *first = digits + MAX_DIGITS;
    do {
        unsigned pair = (unsigned)(value % 100);
        *--first = (uint8_t)('0' + pair % 10);
        *--first = (uint8_t)('0' + pair / 10);
    } while (value /= 100);
    first += *first == '0';
    memcpy(room, first, MAX_DIGITS);
    buf->size += (size_t)(digits + MAX_DIGITS - first);
}

void pk_put_hex(struct pk_buffer *buf, uint64_t value, unsigned min_digits) {
    uint8_t *room = pk_buffer_room(buf, 16);
    if (!room) return;
    unsigned n_digits = PK_MAX(min_digits, 1);
    while (n_digits < 16 && value >> 4 * n_digits) n_digits++;
    buf->size += n_digits;
    value <<= 64 - 4 * n_digits;
#pragma GCC unroll 16
    for (unsigned i = 0; i < 16; i++) room[i] = (uint8_t)"0123456789abcdef"[value >> (60 - 4 * i) & 15];
}

void pk_printf(struct pk_buffer *buf, const char *format, ...) {
    for (size_t needed = 128;;) {
        char *room = (char *)pk_buffer_room(buf, needed);
        if (!room) return;
        size_t available = buf->capacity - buf->size;
        va_list args;
        va_start(args, format);
        int length = vsnprintf(room, available, format, args);
        va_end(args);
        if (length < 0) {
            buf->failure = errno;
            return;
        }
        needed = (size_t)length;
        if (needed < available) {
            buf->size += needed;
            return;
        }
    }
}

void pk_buffer_deinit(struct pk_buffer *buf) {
    free(buf->bytes);
    *buf = (struct pk_buffer){0};
}
