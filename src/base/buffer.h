/* Bytes being written: a zeroed struct collects them in memory, and a pk_output's buffer passes them on to
 * its file whenever it fills. The first failure sticks and later writes are dropped, so test once at the
 * end. */
#ifndef PK_BASE_BUFFER_H
#define PK_BASE_BUFFER_H

#include "base/error.h"
#include "base/num.h"

struct pk_buffer {
    uint8_t *bytes;
    size_t size, capacity;
    uint64_t flushed_bytes;
    int failure; /* an errno value, or 0 */
    bool has_file;
    int fd;
    bool saves_early;     /* with pk_os_start_saving, as the file grows */
    bool is_for_terminal; /* see base/terminal.h */
    size_t n_safe_bytes;  /* for a terminal: this many of `bytes` need no more escaping */
};

uint8_t *pk_buffer_make_room(struct pk_buffer *buf, size_t size);
void pk_put_large(struct pk_buffer *buf, const void *bytes, size_t size);

/* Room for `size` bytes, or NULL on failure. Fill some or all of it, then add that much to `buf->size`. */
static inline uint8_t *pk_buffer_room(struct pk_buffer *buf, size_t size) {
    return buf->capacity - buf->size > size ? buf->bytes + buf->size : pk_buffer_make_room(buf, size);
}

/* How many bytes have been written in all. */
static inline uint64_t pk_buffer_position(const struct pk_buffer *buf) {
    return buf->flushed_bytes + buf->size;
}

static inline struct pk_str pk_buffer_str(const struct pk_buffer *buf) {
    return (struct pk_str){buf->size ? (const char *)buf->bytes : "", buf->size};
}

static inline void pk_put(struct pk_buffer *buf, const void *bytes, size_t size) {
    if (buf->capacity - buf->size < size) {
        pk_put_large(buf, bytes, size);
    } else if (size) {
        memcpy(buf->bytes + buf->size, bytes, size);
        buf->size += size;
    }
}

static inline void pk_put_char(struct pk_buffer *buf, char c) {
    pk_put(buf, &c, 1);
}

static inline void pk_put_str(struct pk_buffer *buf, struct pk_str s) {
    pk_put(buf, s.ptr, s.len);
}

static inline void pk_put_text(struct pk_buffer *buf, const char *text) {
    pk_put(buf, text, strlen(text));
}

#define PK_DEFINE_PUT(bits)                                                                                  \
    static inline void pk_put_le##bits(struct pk_buffer *buf, uint##bits##_t value) {                        \
        uint8_t bytes[sizeof value];                                                                         \
        pk_store_le##bits(bytes, value);                                                                     \
        pk_put(buf, bytes, sizeof bytes);                                                                    \
    }
PK_DEFINE_PUT(16)
PK_DEFINE_PUT(32)
PK_DEFINE_PUT(64)

static inline void pk_put_uleb(struct pk_buffer *buf, uint64_t value) {
    uint8_t *next = pk_buffer_room(buf, 10);
    if (!next) return;
    for (; value >= 0x80; value >>= 7) *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    buf->size = (size_t)(next - buf->bytes);
}

void pk_put_repeated(struct pk_buffer *buf, char c, size_t n);

enum {
    PK_MAX_DECIMAL_BYTES = 20
};

uint8_t *pk_format_long_decimal(uint8_t *to, uint64_t value);

/* Returns the end of the digits. */
static inline uint8_t *pk_format_decimal(uint8_t *to, uint64_t value) {
    if (value >= 10) return pk_format_long_decimal(to, value);
    *to = (uint8_t)('0' + value);
    return to + 1;
}

static inline void pk_put_decimal(struct pk_buffer *buf, uint64_t value) {
    uint8_t *room = pk_buffer_room(buf, PK_MAX_DECIMAL_BYTES);
    if (room) buf->size = (size_t)(pk_format_decimal(room, value) - buf->bytes);
}

/* Lower case, with no prefix, padded with zeros to `min_digits` (at most 16). */
void pk_put_hex(struct pk_buffer *buf, uint64_t value, unsigned min_digits);
PK_PRINTF(2) void pk_printf(struct pk_buffer *buf, const char *format, ...);

/* Writes what is buffered to the file, if there is one. */
void pk_buffer_flush(struct pk_buffer *buf);
void pk_buffer_deinit(struct pk_buffer *buf);

#endif
