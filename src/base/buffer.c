#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "os/file.h"
#include "os/text.h"

/* Large enough that system calls are rare, small enough to stay in the cache. */
enum {
    FLUSH_BYTES = 256 << 10
};

static void write_to_file(struct pk_buffer *buf, const uint8_t *bytes, size_t size) {
    buf->flushed_bytes += size;
    if (!buf->failure && !pk_os_write_all(buf->fd, bytes, size)) buf->failure = errno;
}

/* A terminal's text stays in the buffer until the commit has escaped it. */
static bool is_streamed(const struct pk_buffer *buf) {
    return buf->has_file && !buf->is_for_terminal;
}

void pk_buffer_flush(struct pk_buffer *buf) {
    if (!buf->has_file) return;
    if (buf->is_for_terminal && buf->n_safe_bytes < buf->size) return;
    write_to_file(buf, buf->bytes, buf->size);
    buf->size = 0;
    buf->n_safe_bytes = 0;
}

uint8_t *pk_buffer_make_room(struct pk_buffer *buf, size_t size) {
    if (is_streamed(buf) && buf->capacity >= FLUSH_BYTES) pk_buffer_flush(buf);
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
    if (is_streamed(buf) && size >= FLUSH_BYTES / 4) {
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

uint8_t *pk_format_long_decimal(uint8_t *to, uint64_t value) {
    size_t n_digits = 2;
    for (uint64_t bound = 100; n_digits < PK_MAX_DECIMAL_BYTES && value >= bound; bound *= 10) n_digits++;
    for (size_t i = n_digits; i > 0; value /= 10) to[--i] = (uint8_t)('0' + value % 10);
    return to + n_digits;
}

/* Eight digits at once: spreads the nibbles over the bytes, then adds '0', and more to those above 9. */
static void format_hex(uint8_t *to, uint32_t value) {
    uint64_t x = value;
    x = (x | x << 16) & 0x0000ffff0000ffff;
    x = (x | x << 8) & 0x00ff00ff00ff00ff;
    x = (x | x << 4) & 0x0f0f0f0f0f0f0f0f;
    uint64_t letters = (x + 0x0606060606060606) >> 4 & 0x0101010101010101;
    pk_store_le64(to, __builtin_bswap64(x + 0x3030303030303030 + letters * ('a' - '0' - 10)));
}

void pk_put_hex(struct pk_buffer *buf, uint64_t value, unsigned min_digits) {
    uint8_t *room = pk_buffer_room(buf, 16);
    if (!room) return;
    unsigned n_digits = PK_MAX(min_digits, 1);
    while (n_digits < 16 && value >> 4 * n_digits) n_digits++;
    buf->size += n_digits;
    value <<= 64 - 4 * n_digits;
    format_hex(room, (uint32_t)(value >> 32));
    format_hex(room + 8, (uint32_t)value);
}

void pk_printf(struct pk_buffer *buf, const char *format, ...) {
    for (size_t needed = 128;;) {
        char *room = (char *)pk_buffer_room(buf, needed);
        if (!room) return;
        size_t available = buf->capacity - buf->size;
        va_list args;
        va_start(args, format);
        int length = pk_os_vsnprintf(room, available, format, args);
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
