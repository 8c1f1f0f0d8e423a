/* Borrowed strings. */
#ifndef PK_BASE_STR_H
#define PK_BASE_STR_H

#include <string.h>

#include "profkit/base.h"

#define PK_STR(literal) ((struct pk_str){"" literal, sizeof(literal) - 1})
/* The two arguments of "%.*s". */
#define PK_STR_ARGS(s) (int)(s).len, (s).ptr

static inline struct pk_str pk_str_of(const char *text) {
    return (struct pk_str){text, strlen(text)};
}

static inline struct pk_str pk_str_slice(struct pk_str s, size_t from, size_t to) {
    return (struct pk_str){s.ptr + from, to - from};
}

static inline bool pk_str_equal(struct pk_str a, struct pk_str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool pk_str_starts_with(struct pk_str s, struct pk_str prefix) {
    return s.len >= prefix.len && pk_str_equal(pk_str_slice(s, 0, prefix.len), prefix);
}

/* Bytewise; a prefix comes first. */
static inline int pk_str_compare(struct pk_str a, struct pk_str b) {
    size_t common = a.len < b.len ? a.len : b.len;
    int order = common ? memcmp(a.ptr, b.ptr, common) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static inline bool pk_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool pk_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Folds only ASCII letters, whatever the locale. */
bool pk_str_equal_ignoring_case(struct pk_str a, struct pk_str b);
bool pk_str_contains(struct pk_str s, struct pk_str part);
struct pk_str pk_str_trim(struct pk_str s);
/* Split around the first or last `separator`. Without one they return false and change nothing. */
bool pk_str_cut(struct pk_str s, char separator, struct pk_str *before, struct pk_str *after);
bool pk_str_cut_last(struct pk_str s, char separator, struct pk_str *before, struct pk_str *after);
/* Takes the next word, delimited by white space, off the front of `*rest`. Empty when there is none. */
struct pk_str pk_str_next_word(struct pk_str *rest);
/* All of `s` as an unsigned number. Radix 0 goes by the prefix: 0x, 0b, 0o or 0, else decimal. */
bool pk_str_to_u64(struct pk_str s, unsigned radix, uint64_t *value);
/* Fast, for tables in memory. Not stable across releases: never store it or order output by it. */
uint64_t pk_hash_bytes(const void *bytes, size_t size);

#endif
