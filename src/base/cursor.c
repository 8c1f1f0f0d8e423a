#include "base/cursor.h"

#include <stdarg.h>
#include <stdio.h>

static void stop(struct pk_cursor *c) {
    c->failed = true;
    c->pos = c->size;
}

void pk_cursor_set_error(struct pk_cursor *c, enum pk_status code, const char *format, ...) {
    if (c->failed) return;
    char cause[sizeof c->err->message];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    pk_error_set(c->err, code, "%s", cause);
    pk_error_at_offset(c->err, pk_cursor_offset(c));
    stop(c);
}

void pk_error_truncated(struct pk_error *err, uint64_t offset, uint64_t file_size, uint64_t needed_size,
                        const char *what) {
    pk_error_set(err, PK_ERR_TRUNCATED,
                 "truncated: %s of %s bytes: the file ends inside %s; write or copy it again",
                 pk_grouped(file_size).text, pk_grouped(needed_size).text, what);
    pk_error_at_offset(err, offset);
}

void pk_cursor_overrun(struct pk_cursor *c, uint64_t n, size_t each, const char *what) {
    if (c->failed) return;
    bool absurd = false;
    uint64_t size = pk_mul_saturating(n, each, &absurd);
    uint64_t end = pk_add_saturating(pk_cursor_offset(c), size, &absurd);
    if (c->container || absurd) {
        pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: %s bytes are needed for %s, but %s has %s left",
                            pk_grouped(size).text, what, c->container ? c->container : "the file",
                            pk_grouped(pk_cursor_left(c)).text);
        return;
    }
    pk_error_truncated(c->err, pk_cursor_offset(c), c->origin + c->size, end, what);
    stop(c);
}

uint64_t pk_cursor_long_uleb(struct pk_cursor *c, const char *what) {
    uint64_t value = 0;
    size_t pos = c->pos;
    for (unsigned shift = 0; pos < c->size; shift += 7) {
        uint8_t byte = c->bytes[pos++];
        if (shift == 63 && byte > 1) {
            pk_cursor_set_error(c, PK_ERR_MALFORMED, "damaged: %s does not fit in 64 bits", what);
            return 0;
        }
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            c->pos = pos;
            return value;
        }
    }
    pk_cursor_overrun(c, pk_cursor_left(c) + 1, 1, what);
    return 0;
}

struct pk_str pk_cursor_cstring(struct pk_cursor *c, const char *what) {
    size_t left = pk_cursor_left(c);
    size_t len = left ? strnlen((const char *)c->bytes + c->pos, left) : 0;
    const uint8_t *start = pk_cursor_take(c, len + 1, 1, what);
    return start ? (struct pk_str){(const char *)start, len} : (struct pk_str){"", 0};
}
