#include "base/lines.h"

#include "os/system.h"

bool pk_lines_init(struct pk_lines *lines, struct pk_str text, struct pk_error *err) {
    *lines = (struct pk_lines){.rest = text};
    if (pk_str_starts_with(text, PK_STR("\xff\xfe")) || pk_str_starts_with(text, PK_STR("\xfe\xff")))
        return pk_fail_line(err, PK_ERR_UNSUPPORTED, 1, "the text is UTF-16; save it as UTF-8");
    struct pk_str first_line = text;
    pk_lines_next(&(struct pk_lines){.rest = text}, &first_line);
    if (pk_str_contains(pk_str_trim(first_line), PK_STR("\r")))
        return pk_fail_line(err, PK_ERR_UNSUPPORTED, 1,
                            "the lines end in CR alone; save the text with LF or CRLF");
    return true;
}

static bool check_for_nul(struct pk_str text, struct pk_error *err) {
    struct pk_str before, after;
    if (!pk_str_cut(text, '\0', &before, &after)) return true;
    uint64_t line = 1;
    for (size_t i = 0; i < before.len; i++) line += before.ptr[i] == '\n';
    return pk_fail_line(err, PK_ERR_FOREIGN, line,
                        "it has a NUL byte; give UTF-8 text, with a newline after each entry");
}

static void put_code_point(struct pk_buffer *out, uint32_t point) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int n_more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    pk_put_char(out, (char)(leads[n_more] | point >> 6 * n_more));
    while (n_more--) pk_put_char(out, (char)(0x80 | (point >> 6 * n_more & 0x3f)));
}

/* PowerShell and MSBuild write lists and response files in UTF-16. The input then holds them as UTF-8. */
static bool convert_utf16(struct pk_input *in, struct pk_str *text, struct pk_error *err) {
    struct pk_buffer utf8 = {0};
    pk_put_text(&utf8, PK_BOM);
    for (size_t i = 2; i + 2 <= text->len; i += 2) {
        uint32_t point = pk_load_le16(text->ptr + i);
        uint32_t next = i + 4 <= text->len ? pk_load_le16(text->ptr + i + 2) : 0;
        if ((point & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
            i += 2;
        }
        put_code_point(&utf8, point);
    }
    bool ok =
        utf8.failure ? pk_fail_nomem(err) : pk_input_open_content(in, in->path, pk_buffer_str(&utf8), err);
    pk_buffer_deinit(&utf8);
    return ok && pk_input_all(in, text, err);
}

static bool read_lines(struct pk_lines *lines, struct pk_input *in, const char *path, struct pk_error *err) {
    struct pk_str text;
    if (!pk_input_open(in, path, err)) return false;
    if (!pk_input_all(in, &text, err)) return false;
    bool is_utf16 = PK_OS_IS_WINDOWS && pk_str_starts_with(text, PK_STR("\xff\xfe"));
    if (is_utf16 && !convert_utf16(in, &text, err)) return false;
    if (!pk_lines_init(lines, text, err)) return false;
    return check_for_nul(text, err);
}

bool pk_lines_open(struct pk_lines *lines, struct pk_input *in, const char *path, struct pk_error *err) {
    if (!read_lines(lines, in, path, err)) return pk_fail_in(err, path);
    return true;
}

bool pk_lines_next_entry(struct pk_lines *lines, struct pk_str *line) {
    while (pk_lines_next(lines, line)) {
        *line = pk_str_trim(*line);
        if (line->len && line->ptr[0] != '#') return true;
    }
    return false;
}

bool pk_lines_drop_boms(struct pk_str *text, struct pk_buffer *copy, struct pk_error *err) {
    if (!pk_str_contains(*text, PK_STR(PK_BOM))) return true;
    struct pk_lines lines = {.rest = *text};
    for (struct pk_str line; pk_lines_next_whole(&lines, &line);) pk_put_str(copy, line);
    if (copy->failure) return pk_fail_nomem(err);
    *text = pk_buffer_str(copy);
    return true;
}
