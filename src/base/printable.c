#include "base/printable.h"

size_t pk_utf8_length(const uint8_t *at, size_t n_left) {
    uint8_t lead = at[0];
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc2 || lead > 0xf4 || length > n_left) return 0;
    // These bounds rule out overlong forms, surrogates and what is past U+10FFFF.
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < low || at[1] > high) return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xc0) != 0x80) return 0;
    return length;
}

/* The length of the character at `at` if it is printable, else 0. */
static size_t printable_length(const uint8_t *at, size_t n_left, bool keeps_layout) {
    if (at[0] >= ' ' && at[0] < 0x7f) return 1;
    if (at[0] >= 0x80) {
        size_t length = pk_utf8_length(at, n_left);
        bool is_c1_control = length == 2 && at[0] == 0xc2 && at[1] < 0xa0; // U+0080 to U+009F
        return is_c1_control ? 0 : length;
    }
    if (!keeps_layout) return 0;
    if (at[0] == '\r') return n_left > 1 && at[1] == '\n';
    return at[0] == '\n' || at[0] == '\t';
}

size_t pk_printable_prefix(struct pk_str text, bool keeps_layout) {
    size_t end = 0;
    while (end < text.len) {
        size_t length = printable_length((const uint8_t *)text.ptr + end, text.len - end, keeps_layout);
        if (length == 0) break;
        end += length;
    }
    return end;
}
