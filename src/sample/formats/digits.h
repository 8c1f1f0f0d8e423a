/* Reading short decimal numbers a word at a time. Their lengths are random, so a loop over the digits is
 * mispredicted for nearly each. Eight bytes must be readable wherever these look. */
#ifndef PK_SAMPLE_FORMATS_DIGITS_H
#define PK_SAMPLE_FORMATS_DIGITS_H

#include "base/num.h"

#define PK_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The top bit of each byte that is no digit. */
static inline uint64_t pk_non_digits(uint64_t word) {
    word ^= PK_EACH_BYTE('0');
    return (((word & PK_EACH_BYTE(0x7f)) + PK_EACH_BYTE(0x80 - 10)) | word) & PK_EACH_BYTE(0x80);
}

/* How many bytes come before the first that is not zero, but at most 7. */
static inline size_t pk_zero_bytes_before(uint64_t word) {
    return (size_t)__builtin_ctzll(word | UINT64_C(1) << 63) / 8;
}

/* How many spaces start at `at`, but at most 7. */
static inline size_t pk_peek_spaces(const char *at) {
    return pk_zero_bytes_before(pk_load_le64(at) ^ PK_EACH_BYTE(' '));
}

struct pk_digits {
    size_t count;
    uint64_t value;
};

/* The number that a word spells. Each byte is a digit or, before the first digit, zero. */
static inline uint64_t pk_value_of_digits(uint64_t word) {
    word = ((word & PK_EACH_BYTE(0x0f)) * (10 << 8 | 1) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000ffff0000ffff;
    return word * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* The digits that start at `at`, but at most 7. */
static inline struct pk_digits pk_peek_digits(const char *at) {
    uint64_t word = pk_load_le64(at);
    size_t count = pk_zero_bytes_before(pk_non_digits(word));
    return (struct pk_digits){count, pk_value_of_digits(word << (56 - 8 * count) << 8)};
}

/* The digits that end right before `end`, but at most 7. */
static inline struct pk_digits pk_peek_digits_before(const char *end) {
    uint64_t word = pk_load_le64(end - 8);
    size_t count = (size_t)__builtin_clzll(pk_non_digits(word) | 1) / 8;
    return (struct pk_digits){count, pk_value_of_digits(word & ~(UINT64_MAX >> 8 * count))};
}

#endif
