#include "base/utf8.h"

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
