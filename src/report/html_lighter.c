/* The functions that are too light for the report's table, kept for its search: see page/lighter.js.
 *
 * Each is a line of tab-separated fields. The lines are sorted, which makes them compress well, and cut into
 * chunks that a browser can inflate and search between two key presses. A chunk is gzip in base64. */
#include "analysis/diff.h"
#include "base/str.h"
#include "report/gzip.h"
#include "report/html.h"

enum {
    CHUNK_BYTES = 1 << 20,
    GZIP_LEVEL = 6,
};

static void put_base64(struct pk_buffer *out, const uint8_t *bytes, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t n = PK_MIN(3, size - at);
        uint32_t group = 0;
        for (size_t i = 0; i < n; i++) group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            pk_put_char(out, (char)(i <= n ? digits[group >> (18 - 6 * i) & 63] : '='));
    }
}

/* Empties `lines`. False when memory is out. */
static bool put_chunk(struct pk_buffer *out, struct pk_buffer *lines) {
    struct pk_buffer packed = {0};
    bool ok = !lines->failure && pk_put_gzip(&packed, pk_buffer_str(lines), GZIP_LEVEL);
    pk_put_text(out, "<script type=\"text/plain\" class=\"lighter\">");
    put_base64(out, packed.bytes, packed.size);
    pk_put_text(out, "</script>\n");
    pk_buffer_drop_scratch(out, &packed);
    lines->size = 0;
    return ok;
}

static void put_line(struct pk_buffer *lines, const struct pk_change *change, bool demangle) {
    struct pk_function function = change->after ? *change->after : (struct pk_function){0};
    struct pk_buffer name = {0};
    pk_put_name(&name, pk_change_name(change), demangle);
    pk_put_printable(lines, pk_str_slice(pk_buffer_str(&name), 0, PK_MIN(name.size, PK_HTML_MAX_NAME_BYTES)));
    pk_buffer_drop_scratch(lines, &name);
    pk_printf(lines, "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\t%s\n",
              function.weight, function.inclusive_weight, function.max_count, function.entry_count,
              change->before ? change->before->weight : 0, pk_html_change_word(change->kind),
              change->hash_changed ? "1" : "");
}

bool pk_html_lighter(struct pk_buffer *out, const struct pk_change *changes, size_t n_changes,
                     bool demangle) {
    struct pk_str *symbols = calloc(n_changes + 1, sizeof *symbols);
    uint32_t *order = calloc(n_changes + 1, sizeof *order);
    for (size_t i = 0; symbols && i < n_changes; i++) symbols[i] = pk_change_name(&changes[i]);
    struct pk_buffer lines = {0};
    bool ok = symbols && order && (n_changes == 0 || pk_sort_strings(symbols, n_changes, order));
    for (size_t i = 0; ok && i < n_changes; i++) {
        put_line(&lines, &changes[order[i]], demangle);
        if (lines.size >= CHUNK_BYTES || i + 1 == n_changes) ok = put_chunk(out, &lines);
    }
    pk_buffer_deinit(&lines);
    free(symbols);
    free(order);
    return ok;
}
