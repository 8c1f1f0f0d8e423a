#include "base/json.h"

#include <math.h>

#include "base/str.h"
#include "base/utf8.h"

static void new_line(const struct pk_json *json) {
    if (json->compact) return;
    pk_put_char(json->out, '\n');
    pk_put_repeated(json->out, ' ', 2 * (size_t)json->depth);
}

/* Before a key, or a value. */
static struct pk_buffer *start_item(struct pk_json *json) {
    if (!json->after_key && json->depth) {
        if (json->has_items) pk_put_char(json->out, ',');
        new_line(json);
    }
    json->after_key = false;
    json->has_items = true;
    return json->out;
}

static void begin(struct pk_json *json, char bracket) {
    pk_put_char(start_item(json), bracket);
    json->depth++;
    json->has_items = false;
}

static void end(struct pk_json *json, char bracket) {
    json->depth--;
    if (json->has_items) new_line(json);
    pk_put_char(json->out, bracket);
    json->has_items = true;
}

void pk_json_begin_object(struct pk_json *json) {
    begin(json, '{');
}

void pk_json_end_object(struct pk_json *json) {
    end(json, '}');
}

void pk_json_begin_array(struct pk_json *json) {
    begin(json, '[');
}

void pk_json_end_array(struct pk_json *json) {
    end(json, ']');
}

static void put_escaped(struct pk_buffer *out, uint8_t byte) {
    switch (byte) {
    case '"': pk_put_text(out, "\\\""); break;
    case '\\': pk_put_text(out, "\\\\"); break;
    case '\t': pk_put_text(out, "\\t"); break;
    case '\n': pk_put_text(out, "\\n"); break;
    case '\r': pk_put_text(out, "\\r"); break;
    default:
        if (byte >= 0x80)
            pk_put_text(out, "\xef\xbf\xbd");
        else
            pk_printf(out, "\\u%04x", byte);
    }
}

/* Whether eight bytes are all ASCII that needs no escape. A byte below N sets a high bit when N is taken off.
 */
static bool is_plain_word(uint64_t word) {
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t control = word - ones * ' ', quote = (word ^ ones * '"') - ones,
             backslash = (word ^ ones * '\\') - ones;
    return ((word | control | quote | backslash) & ones * 0x80) == 0;
}

void pk_put_json_string(struct pk_buffer *out, struct pk_str text) {
    const uint8_t *bytes = (const uint8_t *)text.ptr;
    size_t n_written = 0;
    pk_put_char(out, '"');
    for (size_t i = 0; i < text.len;) {
        if (text.len - i >= 8 && is_plain_word(pk_load_le64(bytes + i))) {
            i += 8;
            continue;
        }
        uint8_t byte = bytes[i];
        size_t n_plain = byte >= 0x80 ? pk_utf8_length(bytes + i, text.len - i)
                                      : byte >= ' ' && byte != '"' && byte != '\\';
        i += n_plain;
        if (n_plain) continue;
        pk_put(out, bytes + n_written, i - n_written);
        put_escaped(out, byte);
        n_written = ++i;
    }
    if (n_written < text.len) pk_put(out, bytes + n_written, text.len - n_written);
    pk_put_char(out, '"');
}

struct pk_json *pk_json_key_str(struct pk_json *json, struct pk_str key) {
    pk_put_json_string(start_item(json), key);
    pk_put_text(json->out, ": ");
    json->after_key = true;
    return json;
}

struct pk_json *pk_json_key(struct pk_json *json, const char *key) {
    return pk_json_key_str(json, pk_str_of(key));
}

void pk_json_str(struct pk_json *json, struct pk_str text) {
    pk_put_json_string(start_item(json), text);
}

void pk_json_text(struct pk_json *json, const char *text) {
    pk_json_str(json, pk_str_of(text));
}

void pk_json_u64(struct pk_json *json, uint64_t value) {
    pk_put_decimal(start_item(json), value);
}

void pk_json_i64(struct pk_json *json, int64_t value) {
    pk_printf(start_item(json), "%" PRId64, value);
}

void pk_json_double(struct pk_json *json, double value, int n_digits) {
    if (isfinite(value))
        pk_printf(start_item(json), "%.*g", n_digits, value);
    else
        pk_json_null(json);
}

void pk_json_bool(struct pk_json *json, bool value) {
    pk_put_text(start_item(json), value ? "true" : "false");
}

void pk_json_null(struct pk_json *json) {
    pk_put_text(start_item(json), "null");
}
