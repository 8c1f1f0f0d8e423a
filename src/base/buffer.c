#include "base/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/hex.h"
#include "os/file.h"
#include "os/text.h"

enum {
    FLUSH_BYTES = 256 << 10, // large enough that system calls are rare, small enough to stay in the cache
    /* Writes that end at a multiple of this let the kernel cache the file in large pages, which saves a fifth
     * of their cost. */
    BLOCK_BYTES = 64 << 10,
    SPARE_BYTES = 4 << 10, // so that a full buffer ends just after a block, and little of it must be kept
    SAVED_BYTES = 1 << 20,
};

static void write_to_file(struct pk_buffer *buf, const uint8_t *bytes, size_t size) {
    uint64_t n_saved = buf->flushed_bytes / SAVED_BYTES;
    buf->flushed_bytes += size;
    if (!buf->failure && !pk_os_write_all(buf->fd, bytes, size)) buf->failure = errno;
    if (buf->saves_early && buf->flushed_bytes / SAVED_BYTES > n_saved)
        pk_os_start_saving(buf->fd, buf->flushed_bytes / SAVED_BYTES * SAVED_BYTES);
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

static void flush_whole_blocks(struct pk_buffer *buf) {
    size_t n_kept = pk_buffer_position(buf) % BLOCK_BYTES;
    if (n_kept >= buf->size) return;
    write_to_file(buf, buf->bytes, buf->size - n_kept);
    memmove(buf->bytes, buf->bytes + buf->size - n_kept, n_kept);
    buf->size = n_kept;
}

uint8_t *pk_buffer_make_room(struct pk_buffer *buf, size_t size) {
    if (is_streamed(buf) && buf->capacity >= FLUSH_BYTES) flush_whole_blocks(buf);
    if (buf->failure) return NULL;
    if (buf->capacity - buf->size <= size) {
        size_t capacity = PK_MAX(PK_MAX(2 * buf->capacity, buf->size + size + 1), 256);
        if (is_streamed(buf) && capacity >= FLUSH_BYTES)
            capacity = pk_round_up(capacity, BLOCK_BYTES) + SPARE_BYTES;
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

static void append(struct pk_buffer *buf, const uint8_t *bytes, size_t size) {
    uint8_t *room = pk_buffer_room(buf, size);
    if (!room) return;
    memcpy(room, bytes, size);
    buf->size += size;
}

/* Whole blocks go straight to the file. */
void pk_put_large(struct pk_buffer *buf, const void *bytes, size_t size) {
    const uint8_t *next = bytes;
    if (is_streamed(buf) && size >= 2 * BLOCK_BYTES) {
        size_t n_to_block = -pk_buffer_position(buf) % BLOCK_BYTES;
        size_t n_in_blocks = (size - n_to_block) / BLOCK_BYTES * BLOCK_BYTES;
        append(buf, next, n_to_block);
        pk_buffer_flush(buf);
        write_to_file(buf, next + n_to_block, n_in_blocks);
        next += n_to_block + n_in_blocks;
        size -= n_to_block + n_in_blocks;
    }
    append(buf, next, size);
}

void pk_put_repeated(struct pk_buffer *buf, char c, size_t n) {
    uint8_t *room = pk_buffer_room(buf, n);
    if (!room) return;
    memset(room, c, n);
    buf->size += n;
}

#define EIGHT_ZEROS UINT64_C(0x3030303030303030)

/* The digits of a value below 10^8, a byte each, the first one lowest. Each step halves all the parts at
 * once, dividing by 100 and by 10 through multiplication. */
static PK_ALWAYS_INLINE uint64_t eight_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/* It may touch all PK_MAX_DECIMAL_BYTES. */
uint8_t *pk_format_long_decimal(uint8_t *to, uint64_t value) {
    if (value >= 100000000) {
        to = pk_format_long_decimal(to, value / 100000000);
        pk_store_le64(to, eight_digits((uint32_t)(value % 100000000)) + EIGHT_ZEROS);
        return to + 8;
    }
    uint64_t digits = eight_digits((uint32_t)value);
    int n_leading_zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    pk_store_le64(to, (digits >> 8 * n_leading_zeros) + EIGHT_ZEROS);
    return to + 8 - n_leading_zeros;
}

void pk_put_hex(struct pk_buffer *buf, uint64_t value, unsigned min_digits) {
    uint8_t *room = pk_buffer_room(buf, 16);
    if (!room) return;
    unsigned n_digits = PK_MAX(min_digits, 16 - (unsigned)__builtin_clzll(value | 1) / 4);
    buf->size += n_digits;
    pk_format_hex(room, value << (64 - 4 * n_digits));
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
