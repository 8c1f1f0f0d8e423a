#include "base/utf8.h"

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

void pk_put_utf8(struct pk_buffer *out, struct pk_str text) {
    const uint8_t *bytes = (const uint8_t *)text.ptr;
    size_t n_written = 0;
    for (size_t i = 0; i < text.len;) {
        size_t length = bytes[i] < 0x80 ? 1 : pk_utf8_length(bytes + i, text.len - i);
        i += length;
        if (length) continue;
        pk_put(out, bytes + n_written, i - n_written);
        pk_printf(out, "\\x%02x", bytes[i]);
        n_written = ++i;
    }
    if (n_written < text.len) pk_put(out, bytes + n_written, text.len - n_written);
}
