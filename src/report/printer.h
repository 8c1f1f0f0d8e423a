/* Prints a report as tables or as JSON, from the same calls.
 *
 *     pk_print_begin(p);
 *     pk_print_line(p, "%s has %zu functions", path, n);             // text only
 *     pk_print_count(p, "n_functions", NULL, n);                     // outside a table: JSON only
 *     pk_table_begin(p, "functions", "Hottest functions");
 *     for (...) {
 *         pk_table_row(p);
 *         pk_print_share(p, "share", "Share", 0.25);
 *         pk_print_name(p, "function", "Function", symbol);
 *     }
 *     pk_table_end(p);
 *     pk_print_end(p);
 *
 * A value has a JSON key and a column heading; one that is NULL leaves it out of that form. All rows of a
 * table have the same columns, and tables do not nest. Put names last: they may be long, and the last column
 * is not padded. A table without rows prints no text. Failures are those of the buffer. */
#ifndef PK_REPORT_PRINTER_H
#define PK_REPORT_PRINTER_H

#include "base/json.h"
#include "base/terminal.h"
#include "base/vec.h"

enum {
    PK_TABLE_MAX_COLUMNS = 16
};

struct pk_table {
    const char *title;
    struct pk_column {
        const char *heading;
        size_t width;
        bool is_number;
    } columns[PK_TABLE_MAX_COLUMNS];
    size_t n_rows, n_columns; /* the columns are those of the latest row */
    struct pk_buffer cells;   /* each ends with a newline */
};

/* Set the first four fields, and zero the rest. */
struct pk_printer {
    struct pk_buffer *out;
    bool as_json, demangle;
    bool brief_names;    /* in tables: see pk_put_brief */
    struct pk_json json; /* for nested values, when `as_json` */
    struct pk_table table;
};

void pk_print_begin(struct pk_printer *p);
void pk_print_end(struct pk_printer *p);
/* Adds the newline. Users' text in it has its control characters escaped. */
PK_PRINTF(2) void pk_print_line(struct pk_printer *p, const char *format, ...);

/* The title follows a blank line; it may be NULL, and must last until the table ends. */
void pk_table_begin(struct pk_printer *p, const char *key, const char *title);
void pk_table_row(struct pk_printer *p);
void pk_table_end(struct pk_printer *p);

/* 1,024 in a table. */
void pk_print_count(struct pk_printer *p, const char *key, const char *heading, uint64_t count);
/* 25.00% in a table and 0.25 in JSON. A change has a sign. */
void pk_print_share(struct pk_printer *p, const char *key, const char *heading, double share);
void pk_print_change(struct pk_printer *p, const char *key, const char *heading, double change);
/* "0x" and 16 digits; a string in JSON too, whose readers often round large numbers. */
void pk_print_hash(struct pk_printer *p, const char *key, const char *heading, uint64_t hash);
void pk_print_bool(struct pk_printer *p, const char *key, const char *heading, bool value);
void pk_print_str(struct pk_printer *p, const char *key, const char *heading, struct pk_str text);
void pk_print_text(struct pk_printer *p, const char *key, const char *heading, const char *text);
/* The readable name. JSON also gets the symbol as it is, under KEY_symbol. */
void pk_print_name(struct pk_printer *p, const char *key, const char *heading, struct pk_str symbol);
/* "-" in a table and null in JSON. */
void pk_print_nothing(struct pk_printer *p, const char *key, const char *heading);

/* Appends the readable name, or the symbol if not `demangle`. */
void pk_put_name(struct pk_buffer *out, struct pk_str symbol, bool demangle);
/* brief_name.c: appends a readable name, with long template arguments as "<...>" if it is long. */
void pk_put_brief(struct pk_buffer *out, struct pk_str name);
/* Appends the name as the printer's settings have it. */
void pk_put_shown_name(struct pk_buffer *out, const struct pk_printer *p, struct pk_str symbol);
/* Releases a buffer that was used on the way to `out`, which takes over its failure. */
void pk_buffer_drop_scratch(struct pk_buffer *out, struct pk_buffer *scratch);

#endif
