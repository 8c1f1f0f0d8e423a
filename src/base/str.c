#include "base/str.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

static int to_lower_case(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool pk_str_equal_ignoring_case(struct pk_str a, struct pk_str b) {
    if (a.len != b.len) return false;
    for (size_t i = 0; i < a.len; i++)
        if (to_lower_case(a.ptr[i]) != to_lower_case(b.ptr[i])) return false;
    return true;
}

bool pk_str_contains(struct pk_str s, struct pk_str part) {
    return part.len == 0 || (s.len >= part.len && memmem(s.ptr, s.len, part.ptr, part.len));
}

struct pk_str pk_str_trim(struct pk_str s) {
    while (s.len && pk_is_space(s.ptr[0])) s = pk_str_slice(s, 1, s.len);
    while (s.len && pk_is_space(s.ptr[s.len - 1])) s.len--;
    return s;
}

static bool cut_at(struct pk_str s, const char *separator, struct pk_str *before, struct pk_str *after) {
    if (!separator) return false;
    size_t at = (size_t)(separator - s.ptr);
    *before = pk_str_slice(s, 0, at);
    *after = pk_str_slice(s, at + 1, s.len);
    return true;
}

bool pk_str_cut(struct pk_str s, char separator, struct pk_str *before, struct pk_str *after) {
    return s.len && cut_at(s, memchr(s.ptr, separator, s.len), before, after);
}

bool pk_str_cut_last(struct pk_str s, char separator, struct pk_str *before, struct pk_str *after) {
    return s.len && cut_at(s, memrchr(s.ptr, separator, s.len), before, after);
}

struct pk_str pk_str_next_word(struct pk_str *rest) {
    if (rest->len == 0) return *rest;
    size_t start = 0;
    while (start < rest->len && pk_is_space(rest->ptr[start])) start++;
    size_t end = start;
    while (end < rest->len && !pk_is_space(rest->ptr[end])) end++;
    struct pk_str word = pk_str_slice(*rest, start, end);
    *rest = pk_str_slice(*rest, end, rest->len);
    return word;
}

static unsigned take_radix_prefix(struct pk_str *s) {
    if (s->len < 2 || s->ptr[0] != '0') return 10;
    char letter = (char)(s->ptr[1] | 0x20);
    unsigned radix = letter == 'x' ? 16 : letter == 'b' ? 2 : letter == 'o' ? 8 : 0;
    *s = pk_str_slice(*s, radix ? 2 : 1, s->len);
    return radix ? radix : 8;
}

static unsigned digit_value(char c) {
    if (pk_is_digit(c)) return (unsigned)(c - '0');
    c |= 0x20;
    return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

bool pk_str_to_u64(struct pk_str s, unsigned radix, uint64_t *value) {
    if (radix == 0) radix = take_radix_prefix(&s);
    if (s.len == 0) return false;
    uint64_t number = 0;
    for (size_t i = 0; i < s.len; i++) {
        unsigned digit = digit_value(s.ptr[i]);
        if (digit >= radix) return false;
        if (__builtin_mul_overflow(number, radix, &number)) return false;
        if (__builtin_add_overflow(number, digit, &number)) return false;
    }
    *value = number;
    return true;
}

uint64_t pk_hash_bytes(const void *bytes, size_t size) {
    return size ? XXH3_64bits(bytes, size) : 0;
}
