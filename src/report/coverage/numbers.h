/* Writing numbers into room that is already reserved. An export is mostly small numbers, tens of millions of
 * them, and this takes a third of the time of pk_put_decimal. */
#ifndef PK_REPORT_COVERAGE_NUMBERS_H
#define PK_REPORT_COVERAGE_NUMBERS_H

#include "base/buffer.h"

/* Writes the number and then `after`, and returns the end. It may touch PK_MAX_DECIMAL_BYTES + 1 bytes. */
static PK_ALWAYS_INLINE uint8_t *pk_cov_format_number(uint8_t *to, uint64_t value, char after) {
    if (value >= 10000) {
        to = pk_format_long_decimal(to, value);
    } else {
        // Makes the four digits as one word and shifts out the leading zeros, so there is no branch to miss.
        uint32_t high = (uint32_t)value / 100, pairs = high | ((uint32_t)value - high * 100) << 16;
        uint32_t tens = (pairs * 103 >> 10) & 0x000f000f;
        uint32_t digits = tens | (pairs - tens * 10) << 8;
        unsigned n_zeros = (unsigned)__builtin_ctz(digits | 1u << 24) / 8;
        pk_store_le32(to, (digits + 0x30303030) >> 8 * n_zeros);
        to += 4 - n_zeros;
    }
    *to = (uint8_t)after;
    return to + 1;
}

static PK_ALWAYS_INLINE uint8_t *pk_cov_format_text(uint8_t *to, const char *text) {
    size_t size = strlen(text);
    memcpy(to, text, size); // NOLINT(bugprone-not-null-terminated-result): the output has no NULs
    return to + size;
}

/* Takes what was written to the room that pk_buffer_room gave. */
static inline void pk_cov_commit_room(struct pk_buffer *out, const uint8_t *end) {
    out->size = (size_t)(end - out->bytes);
}

#endif
