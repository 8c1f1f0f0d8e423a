#include "base/lines.h"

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

static bool read_lines(struct pk_lines *lines, struct pk_input *in, const char *path, struct pk_error *err) {
    struct pk_str text;
    if (!pk_input_open(in, path, err)) return false;
    if (!pk_input_all(in, &text, err)) return false;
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
