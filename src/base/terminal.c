#include "base/terminal.h"

#include "base/printable.h"
#include "base/str.h"

static void put_escaped(struct pk_buffer *out, struct pk_str text, bool keeps_layout) {
    while (text.len) {
        size_t n_plain = pk_printable_prefix(text, keeps_layout);
        pk_put(out, text.ptr, n_plain);
        if (n_plain == text.len) return;
        pk_put_text(out, "\\x");
        pk_put_hex(out, (uint8_t)text.ptr[n_plain], 2);
        text = pk_str_slice(text, n_plain + 1, text.len);
    }
}

void pk_put_printable(struct pk_buffer *out, struct pk_str text) {
    put_escaped(out, text, false);
}

void pk_put_printable_lines(struct pk_buffer *out, struct pk_str text) {
    put_escaped(out, text, true);
}

void pk_escape_for_terminal(struct pk_buffer *buf) {
    if (!buf->is_for_terminal) return;
    struct pk_str rest = pk_str_slice(pk_buffer_str(buf), PK_MIN(buf->n_safe_bytes, buf->size), buf->size);
    rest = pk_str_slice(rest, pk_printable_prefix(rest, true), rest.len);
    if (rest.len) {
        struct pk_buffer escaped = {0};
        pk_put_printable_lines(&escaped, rest);
        buf->size -= rest.len;
        pk_put_str(buf, pk_buffer_str(&escaped));
        if (!buf->failure) buf->failure = escaped.failure;
        pk_buffer_deinit(&escaped);
    }
    buf->n_safe_bytes = buf->size;
}

static void put_unescaped(struct pk_buffer *out, struct pk_str bytes) {
    pk_escape_for_terminal(out);
    pk_put_str(out, bytes);
    out->n_safe_bytes = out->size;
}

void pk_put_style(struct pk_buffer *out, const char *sequence) {
    put_unescaped(out, pk_str_of(sequence));
}

void pk_put_part(struct pk_buffer *out, struct pk_buffer *part) {
    pk_escape_for_terminal(part);
    if (part->is_for_terminal)
        put_unescaped(out, pk_buffer_str(part));
    else
        pk_put_str(out, pk_buffer_str(part));
    if (!out->failure) out->failure = part->failure;
    part->size = 0;
    part->n_safe_bytes = 0;
}
