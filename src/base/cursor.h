/* The checked way through binary input. The first failure sticks: later reads give zeros and NULL, so read a
 * whole header and test `failed` once before using any of it. */
#ifndef PK_BASE_CURSOR_H
#define PK_BASE_CURSOR_H

#include "base/error.h"
#include "base/num.h"

struct pk_cursor {
    const uint8_t *bytes;
    size_t size, pos;
    uint64_t origin; /* the file offset of bytes[0], for messages */
    /* What declared `size`, such as "the record". Running past that is damage. NULL means that the bytes end
     * where the file does, and running past them is truncation. */
    const char *container;
    bool swap; /* the input's byte order is not the host's */
    bool failed;
    struct pk_error *err;
};

/* Over a whole little-endian file. */
static inline struct pk_cursor pk_cursor_over(const void *bytes, size_t size, struct pk_error *err) {
    return (struct pk_cursor){.bytes = bytes, .size = size, .swap = PK_HOST_IS_BIG_ENDIAN, .err = err};
}

static inline size_t pk_cursor_left(const struct pk_cursor *c) {
    return c->size - c->pos;
}

static inline uint64_t pk_cursor_offset(const struct pk_cursor *c) {
    return c->origin + c->pos;
}

/* Records a failure at the current offset, unless one is recorded already, and moves to the end. */
PK_COLD PK_PRINTF(3) void pk_cursor_set_error(struct pk_cursor *c, enum pk_status code, const char *format,
                                              ...);
#define pk_cursor_fail(c, code, ...) (pk_cursor_set_error(c, code, __VA_ARGS__), pk_false())
PK_COLD void pk_cursor_overrun(struct pk_cursor *c, uint64_t n, size_t each, const char *what);

/* "offset 0x80: truncated: 1,024 of 3,312 bytes: the file ends inside WHAT; ..." */
PK_COLD void pk_error_truncated(struct pk_error *err, uint64_t offset, uint64_t file_size,
                                uint64_t needed_size, const char *what);

/* The next n items of `each` bytes, or NULL. `what` reads as in "ends inside the counters". */
static inline const uint8_t *pk_cursor_take(struct pk_cursor *c, uint64_t n, size_t each, const char *what) {
    if (c->failed || n > pk_cursor_left(c) / each) {
        pk_cursor_overrun(c, n, each, what);
        return NULL;
    }
    const uint8_t *start = c->bytes + c->pos;
    c->pos += n * each;
    return start;
}

static inline uint8_t pk_cursor_u8(struct pk_cursor *c, const char *what) {
    const uint8_t *at = pk_cursor_take(c, 1, 1, what);
    return at ? *at : 0;
}

static inline uint16_t pk_cursor_u16(struct pk_cursor *c, const char *what) {
    const uint8_t *at = pk_cursor_take(c, 1, 2, what);
    return at ? pk_load16(at, c->swap) : 0;
}

static inline uint32_t pk_cursor_u32(struct pk_cursor *c, const char *what) {
    const uint8_t *at = pk_cursor_take(c, 1, 4, what);
    return at ? pk_load32(at, c->swap) : 0;
}

static inline uint64_t pk_cursor_u64(struct pk_cursor *c, const char *what) {
    const uint8_t *at = pk_cursor_take(c, 1, 8, what);
    return at ? pk_load64(at, c->swap) : 0;
}

uint64_t pk_cursor_long_uleb(struct pk_cursor *c, const char *what);

static inline uint64_t pk_cursor_uleb(struct pk_cursor *c, const char *what) {
    if (c->pos < c->size && c->bytes[c->pos] < 0x80) return c->bytes[c->pos++];
    return pk_cursor_long_uleb(c, what);
}

/* A NUL-terminated string, without the NUL. */
struct pk_str pk_cursor_cstring(struct pk_cursor *c, const char *what);

/* Takes `size` bytes as a cursor of their own, with `what` as its container. A failure inside it fills the
 * same error, but does not mark the parent. */
static inline struct pk_cursor pk_cursor_part(struct pk_cursor *c, uint64_t size, const char *what) {
    uint64_t origin = pk_cursor_offset(c);
    const uint8_t *start = pk_cursor_take(c, size, 1, what);
    return (struct pk_cursor){.bytes = start,
                              .size = start ? size : 0,
                              .origin = origin,
                              .container = what,
                              .swap = c->swap,
                              .failed = !start,
                              .err = c->err};
}

#endif
