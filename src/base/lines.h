/* Text as people save it: a UTF-8 BOM, CRLF, trailing white space and a missing last newline make no
 * difference. */
#ifndef PK_BASE_LINES_H
#define PK_BASE_LINES_H

#include "base/input.h"
#include "base/utf8.h"

struct pk_lines {
    struct pk_str rest;
    uint64_t number; /* of the line taken last, from 1 */
};

/* For an error in a last line that has no newline. */
#define PK_UNENDED_LINE_HINT "; the file ends in this line, so it may be truncated"

/* Fails, saying so, on UTF-16 and on lines that end in CR alone. */
bool pk_lines_init(struct pk_lines *lines, struct pk_str text, struct pk_error *err);
/* The same over the whole file at `path`, which `in` then holds. It refuses NUL bytes too, which would
 * cut a path or a name short. Errors name the file. */
bool pk_lines_open(struct pk_lines *lines, struct pk_input *in, const char *path, struct pk_error *err);

/* The next line, with its white space and its newline. False at the end. Joining files with `cat` leaves
 * their byte order marks at the start of any line, and several in a row if a file has nothing else. */
static inline bool pk_lines_next_whole(struct pk_lines *lines, struct pk_str *line) {
    if (lines->rest.len == 0) return false;
    const char *newline = memchr(lines->rest.ptr, '\n', lines->rest.len);
    size_t len = newline ? (size_t)(newline - lines->rest.ptr) + 1 : lines->rest.len;
    *line = pk_str_slice(lines->rest, 0, len);
    while (pk_has_bom(*line)) *line = pk_str_slice(*line, PK_STR(PK_BOM).len, line->len);
    lines->rest = pk_str_slice(lines->rest, len, lines->rest.len);
    lines->number++;
    return true;
}

/* The same without trailing white space. */
static inline bool pk_lines_next(struct pk_lines *lines, struct pk_str *line) {
    if (!pk_lines_next_whole(lines, line)) return false;
    while (line->len && pk_is_space(line->ptr[line->len - 1])) line->len--;
    return true;
}

/* The next line that is neither blank nor a # comment, trimmed at both ends. */
bool pk_lines_next_entry(struct pk_lines *lines, struct pk_str *line);

/* For a parser that does not go line by line. If the text has byte order marks, points it at a copy without
 * them, which `copy` holds. */
bool pk_lines_drop_boms(struct pk_str *text, struct pk_buffer *copy, struct pk_error *err);

#endif
