/* A table's cells are collected as text, and laid out when the widths of all are known. */
#include "report/printer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/str.h"
#include "profkit/mangling.h"

enum {
    /* A longer cell pushes the rest of its own row aside, and leaves the other rows as they are. */
    MAX_COLUMN_WIDTH = 60,
    SHARE_DIGITS = 9,
};

void pk_put_name(struct pk_buffer *out, struct pk_str symbol, bool demangle) {
    if (!demangle) {
        pk_put_str(out, symbol);
        return;
    }
    char *readable = pk_demangle(symbol);
    if (readable)
        pk_put_text(out, readable);
    else
        out->failure = ENOMEM;
    free(readable);
}

void pk_put_shown_name(struct pk_buffer *out, const struct pk_printer *p, struct pk_str symbol) {
    if (p->as_json || !p->brief_names || !p->demangle) {
        pk_put_name(out, symbol, p->demangle);
        return;
    }
    struct pk_buffer name = {0};
    pk_put_name(&name, symbol, true);
    pk_put_brief(out, pk_buffer_str(&name));
    pk_buffer_drop_scratch(out, &name);
}

void pk_buffer_drop_scratch(struct pk_buffer *out, struct pk_buffer *scratch) {
    if (!out->failure) out->failure = scratch->failure;
    pk_buffer_deinit(scratch);
    *scratch = (struct pk_buffer){0};
}

void pk_print_begin(struct pk_printer *p) {
    p->json = (struct pk_json){.out = p->out};
    if (p->as_json) pk_json_begin_object(&p->json);
}

void pk_print_end(struct pk_printer *p) {
    if (!p->as_json) return;
    pk_json_end_object(&p->json);
    pk_put_char(p->out, '\n');
}

void pk_print_line(struct pk_printer *p, const char *format, ...) {
    if (p->as_json) return;
    char *line;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&line, format, args);
    va_end(args);
    if (length < 0) {
        p->out->failure = ENOMEM;
        return;
    }
    pk_put_printable(p->out, (struct pk_str){line, (size_t)length});
    pk_put_char(p->out, '\n');
    free(line);
}

/* ---- Tables ---- */

void pk_table_begin(struct pk_printer *p, const char *key, const char *title) {
    p->table = (struct pk_table){.title = title};
    if (p->as_json) pk_json_begin_array(pk_json_key(&p->json, key));
}

void pk_table_row(struct pk_printer *p) {
    if (p->as_json) {
        if (p->table.n_rows) pk_json_end_object(&p->json);
        pk_json_begin_object(&p->json);
    }
    p->table.n_rows++;
    p->table.n_columns = 0;
}

/* In characters, for UTF-8. */
static size_t width_of(struct pk_str text) {
    size_t width = 0;
    for (size_t i = 0; i < text.len; i++) width += ((uint8_t)text.ptr[i] & 0xc0) != 0x80;
    return width;
}

/* Spaces wait in `*n_spaces` for some text to follow, so that no line ends with any. */
static void put_cell(struct pk_printer *p, size_t index, struct pk_str text, size_t *n_spaces) {
    const struct pk_column *column = &p->table.columns[index];
    size_t padding = column->width - PK_MIN(column->width, width_of(text));
    *n_spaces += 2 + (column->is_number ? padding : 0);
    if (text.len) {
        pk_put_repeated(p->out, ' ', *n_spaces);
        pk_put_str(p->out, text);
        *n_spaces = 0;
    }
    if (!column->is_number) *n_spaces += padding;
    if (index + 1 < p->table.n_columns) return;
    pk_put_char(p->out, '\n');
    *n_spaces = 0;
}

static void put_table(struct pk_printer *p) {
    const struct pk_table *table = &p->table;
    size_t n_spaces = 0, n_columns = table->n_columns;
    if (n_columns == 0) return;
    if (table->title) {
        pk_put_char(p->out, '\n');
        pk_print_line(p, "%s", table->title);
    }
    for (size_t i = 0; i < n_columns; i++) put_cell(p, i, pk_str_of(table->columns[i].heading), &n_spaces);
    struct pk_str rest = pk_buffer_str(&table->cells), cell;
    for (size_t i = 0; pk_str_cut(rest, '\n', &cell, &rest); i++) put_cell(p, i % n_columns, cell, &n_spaces);
}

void pk_table_end(struct pk_printer *p) {
    if (p->as_json) {
        if (p->table.n_rows) pk_json_end_object(&p->json);
        pk_json_end_array(&p->json);
    } else {
        put_table(p);
    }
    pk_buffer_drop_scratch(p->out, &p->table.cells);
    p->table.n_rows = 0;
}

/* ---- Values ---- */

static bool goes_to_json(const struct pk_printer *p, const char *key) {
    return p->as_json && key;
}

static bool goes_to_table(const struct pk_printer *p, const char *heading) {
    return !p->as_json && heading && p->table.n_rows && p->table.n_columns < PK_TABLE_MAX_COLUMNS;
}

static void add_cell(struct pk_printer *p, const char *heading, struct pk_str text, bool is_number) {
    if (!goes_to_table(p, heading)) return;
    struct pk_buffer *cells = &p->table.cells;
    struct pk_column *column = &p->table.columns[p->table.n_columns++];
    size_t start = cells->size;
    pk_put_printable(cells, text);
    size_t width = width_of(text) + (cells->size - start - text.len); // the escapes add to it
    pk_put_char(cells, '\n');
    column->heading = heading;
    column->is_number |= is_number;
    column->width = PK_MAX(column->width, PK_MAX(strlen(heading), PK_MIN(width, MAX_COLUMN_WIDTH)));
}

void pk_print_count(struct pk_printer *p, const char *key, const char *heading, uint64_t count) {
    if (goes_to_json(p, key)) pk_json_u64(pk_json_key(&p->json, key), count);
    if (goes_to_table(p, heading)) add_cell(p, heading, pk_str_of(pk_grouped(count).text), true);
}

static void print_percentage(struct pk_printer *p, const char *key, const char *heading, double fraction,
                             bool with_sign) {
    if (goes_to_json(p, key)) pk_json_double(pk_json_key(&p->json, key), fraction, SHARE_DIGITS);
    if (!goes_to_table(p, heading)) return;
    char text[48];
    snprintf(text, sizeof text, with_sign ? "%+.2f%%" : "%.2f%%", 100 * fraction);
    add_cell(p, heading, pk_str_of(text), true);
}

void pk_print_share(struct pk_printer *p, const char *key, const char *heading, double share) {
    print_percentage(p, key, heading, share, false);
}

void pk_print_change(struct pk_printer *p, const char *key, const char *heading, double change) {
    print_percentage(p, key, heading, change, true);
}

void pk_print_hash(struct pk_printer *p, const char *key, const char *heading, uint64_t hash) {
    char text[sizeof "0x" + 16];
    snprintf(text, sizeof text, "0x%016" PRIx64, hash);
    pk_print_text(p, key, heading, text);
}

void pk_print_bool(struct pk_printer *p, const char *key, const char *heading, bool value) {
    if (goes_to_json(p, key)) pk_json_bool(pk_json_key(&p->json, key), value);
    add_cell(p, heading, value ? PK_STR("yes") : PK_STR("no"), false);
}

void pk_print_str(struct pk_printer *p, const char *key, const char *heading, struct pk_str text) {
    if (goes_to_json(p, key)) pk_json_str(pk_json_key(&p->json, key), text);
    add_cell(p, heading, text, false);
}

void pk_print_text(struct pk_printer *p, const char *key, const char *heading, const char *text) {
    pk_print_str(p, key, heading, pk_str_of(text));
}

void pk_print_name(struct pk_printer *p, const char *key, const char *heading, struct pk_str symbol) {
    if (!goes_to_json(p, key) && !goes_to_table(p, heading)) return;
    struct pk_buffer name = {0};
    pk_put_shown_name(&name, p, symbol);
    pk_print_str(p, key, heading, pk_buffer_str(&name));
    pk_buffer_drop_scratch(p->out, &name);
    if (!p->as_json) return;
    char symbol_key[64];
    snprintf(symbol_key, sizeof symbol_key, "%s_symbol", key);
    pk_print_str(p, symbol_key, NULL, symbol);
}

void pk_print_nothing(struct pk_printer *p, const char *key, const char *heading) {
    if (goes_to_json(p, key)) pk_json_null(pk_json_key(&p->json, key));
    add_cell(p, heading, PK_STR("-"), false);
}
