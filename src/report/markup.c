#include "report/markup.h"

#include "base/utf8.h"

static bool is_alphanumeric(char c) {
    return pk_is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Writes the character at `at`, which is not ASCII, or else spells out its first byte. Returns how many bytes
 * that took. */
static size_t put_unicode(struct pk_buffer *out, struct pk_str text, size_t at) {
    const uint8_t *bytes = (const uint8_t *)text.ptr + at;
    size_t length = bytes[0] >= 0x80 ? pk_utf8_length(bytes, text.len - at) : 0;
    bool is_noncharacter =
        length == 3 && bytes[0] == 0xef && bytes[1] == 0xbf && bytes[2] >= 0xbe; // U+FFFE, U+FFFF
    if (length && !is_noncharacter) {
        pk_put(out, bytes, length);
        return length;
    }
    pk_printf(out, "\\x%02x", bytes[0]);
    return 1;
}

typedef uint8_t block __attribute__((vector_size(16)));

/* For a byte, or for each byte of a block. */
#define NEEDS_ESCAPE(b)                                                                                      \
    ((((b) < ' ') & ((b) != '\t')) | ((b) >= 0x7f) | ((b) == '<') | ((b) == '>') | ((b) == '&') |            \
     ((b) == '"') | ((b) == '\''))

static bool needs_escape(uint8_t byte) {
    return NEEDS_ESCAPE(byte);
}

/* The number of bytes from `at` that need no escape. Source pages are mostly such runs, so it tests a block
 * at a time. The last block overlaps the one before. */
static size_t plain_length(struct pk_str text, size_t at) {
    size_t end = at;
    if (text.len < sizeof(block)) {
        while (end < text.len && !needs_escape((uint8_t)text.ptr[end])) end++;
        return end - at;
    }
    const block positions = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    while (end < text.len) {
        size_t start = PK_MIN(end, text.len - sizeof(block));
        block bytes;
        memcpy(&bytes, text.ptr + start, sizeof bytes);
        block found = (block)(NEEDS_ESCAPE(bytes) & (positions >= (uint8_t)(end - start)));
        uint64_t low = pk_load_le64(&found), high = pk_load_le64((const uint8_t *)&found + 8);
        if (low) return start + (size_t)__builtin_ctzll(low) / 8 - at;
        if (high) return start + 8 + (size_t)__builtin_ctzll(high) / 8 - at;
        end = start + sizeof(block);
    }
    return end - at;
}

void pk_put_markup_text(struct pk_buffer *out, struct pk_str text) {
    for (size_t at = 0;;) {
        size_t n_plain = plain_length(text, at);
        if (n_plain) pk_put(out, text.ptr + at, n_plain);
        at += n_plain;
        if (at == text.len) return;
        switch (text.ptr[at++]) {
        case '<': pk_put_text(out, "&lt;"); break;
        case '>': pk_put_text(out, "&gt;"); break;
        case '&': pk_put_text(out, "&amp;"); break;
        case '"': pk_put_text(out, "&quot;"); break;
        case '\'': pk_put_text(out, "&apos;"); break;
        default: at += put_unicode(out, text, at - 1) - 1;
        }
    }
}

void pk_put_url_path(struct pk_buffer *out, struct pk_str path) {
    for (size_t i = 0; i < path.len; i++) {
        char c = path.ptr[i];
        if (is_alphanumeric(c) || (c && strchr("/._-", c)))
            pk_put_char(out, c);
        else
            pk_printf(out, "%%%02X", (uint8_t)c);
    }
}

/* Every dialect takes a numeric reference as plain text, while backslash escapes differ among them. */
void pk_put_markdown_text(struct pk_buffer *out, struct pk_str text) {
    for (size_t at = 0; at < text.len;) {
        char c = text.ptr[at];
        bool is_inside_word = at > 0 && at + 1 < text.len && is_alphanumeric(text.ptr[at - 1]) &&
                              is_alphanumeric(text.ptr[at + 1]);
        if ((uint8_t)c < ' ' || (uint8_t)c >= 0x7f) {
            at += put_unicode(out, text, at);
            continue;
        }
        if (is_alphanumeric(c) || strchr(" /.,-+", c) || (c == '_' && is_inside_word))
            pk_put_char(out, c);
        else
            pk_printf(out, "&#%d;", c);
        at++;
    }
}
