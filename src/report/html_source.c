/* The report's annotated source: the hottest files, and of each the text around its hottest lines. */
#include "analysis/annotate/source_lines.h"
#include "analysis/annotate/source_text.h"
#include "report/html.h"

enum {
    CONTEXT_LINES = 5,
    MAX_HOT_LINES_OF_FILE = 1000,
    MAX_LINES_OF_PAGE = 50000, /* no file is begun after so many */
    MAX_LINE_BYTES = 500,
};

struct excerpt {
    struct pk_json *json;
    const struct pk_source_file *file;
    struct pk_lines text; /* empty if the file cannot be read */
    size_t next_counted;  /* the first of the file's counted lines that is not passed yet */
    size_t n_written;
};

/* Numbers must rise. Writes nothing for a line that has neither text nor a count. */
static void put_line(struct excerpt *e, uint64_t number) {
    const struct pk_source_line *counted = e->file->lines;
    while (e->next_counted + 1 < e->file->n_lines && counted[e->next_counted].line < number)
        e->next_counted++;
    bool has_count = counted[e->next_counted].line == number;
    struct pk_str text = PK_STR("");
    while (e->text.number < number && pk_lines_next(&e->text, &text)) continue;
    bool has_text = e->text.number == number;
    if (!has_count && !has_text) return;
    pk_json_begin_object(e->json);
    pk_html_count(e->json, "number", number);
    if (has_count) pk_html_count(e->json, "count", counted[e->next_counted].count);
    pk_json_str(pk_json_key(e->json, "text"),
                pk_str_slice(text, 0, has_text ? PK_MIN(text.len, MAX_LINE_BYTES) : 0));
    pk_json_end_object(e->json);
    e->n_written++;
}

static bool put_lines(struct excerpt *e, struct pk_error *err) {
    struct pk_ranking hottest = {.limit = MAX_HOT_LINES_OF_FILE};
    for (size_t i = 0; i < e->file->n_lines; i++)
        pk_ranking_offer(&hottest, e->file->lines[i].count, e->file->lines[i].line);
    bool ok = pk_ranking_finish(&hottest, err);
    struct pk_keyed *by_line = hottest.best.items;
    for (size_t i = 0; i < hottest.best.count; i++) by_line[i].key = by_line[i].value;
    ok = ok && (pk_sort_keyed(by_line, hottest.best.count) || pk_fail_nomem(err));

    pk_json_begin_array(pk_json_key(e->json, "lines"));
    for (uint64_t i = 0, number = 1; ok && i < hottest.best.count; i++) {
        uint64_t line = by_line[i].key;
        for (number = PK_MAX(number, line - PK_MIN(line, CONTEXT_LINES)); number <= line + CONTEXT_LINES;
             number++)
            put_line(e, number);
    }
    pk_json_end_array(e->json);
    pk_ranking_deinit(&hottest);
    return ok;
}

static bool put_file(struct excerpt *e, const struct pk_html_request *request, struct pk_unread_files *unread,
                     struct pk_error *err) {
    struct pk_input in = {0};
    bool is_read = pk_source_file_read(e->file, request->source_prefixes, request->n_source_prefixes, &in,
                                       &e->text, err);
    bool ok = is_read || err->code != PK_ERR_NOMEM;
    pk_json_begin_object(e->json);
    pk_json_str(pk_json_key(e->json, "path"), e->file->path);
    if (ok && !is_read) {
        e->text = (struct pk_lines){0};
        pk_unread_files_note(unread, err);
        pk_json_bool(pk_json_key(e->json, "is_unread"), true);
        pk_json_text(pk_json_key(e->json, "note"), err->message);
    } else if (pk_source_lines_caveat(request->profile)) {
        pk_json_text(pk_json_key(e->json, "note"), pk_source_lines_caveat(request->profile));
    } else if (e->file->n_lines > MAX_HOT_LINES_OF_FILE) {
        pk_json_text(pk_json_key(e->json, "note"),
                     "Its colder parts are left out; 'profkit annotate' shows all.");
    }
    ok = ok && put_lines(e, err);
    pk_json_end_object(e->json);
    pk_input_deinit(&in);
    return ok;
}

static bool put_files(struct pk_json *json, struct pk_buffer *omissions, const pk_source_lines *lines,
                      const struct pk_html_request *request, struct pk_error *err) {
    size_t n_written = 0, n_left_out = 0;
    struct pk_unread_files unread = {request->warner, 0};
    for (size_t i = 0; i < lines->files.count && lines->files.items[i].max_count; i++) {
        struct excerpt e = {.json = json, .file = &lines->files.items[i]};
        if (n_written >= MAX_LINES_OF_PAGE)
            n_left_out++;
        else if (!put_file(&e, request, &unread, err))
            return false;
        n_written += e.n_written;
    }
    pk_unread_files_finish(&unread);
    if (n_left_out)
        pk_printf(omissions, "The %s coldest source files are left out; 'profkit annotate' shows all.\n",
                  pk_grouped(n_left_out).text);
    return true;
}

bool pk_html_sources(struct pk_json *json, struct pk_buffer *omissions, const struct pk_html_request *request,
                     struct pk_error *err) {
    pk_json_text(pk_json_key(json, "no_sources"),
                 request->binary_path
                     ? "No line of the binary has a count. Is it the program that was profiled?"
                     : "To see counts beside the source, make this report with the profiled binary.");
    struct pk_source_lines_opts opts = {
        .size = sizeof opts, .warn = request->warner.warn, .warn_context = request->warner.context};
    pk_source_lines *lines = NULL;
    if (request->binary_path &&
        !(lines = pk_source_lines_open(request->profile, request->binary_path, &opts, err)))
        return false;
    pk_json_begin_array(pk_json_key(json, "sources"));
    bool ok = !lines || put_files(json, omissions, lines, request, err);
    pk_json_end_array(json);
    pk_source_lines_close(lines);
    return ok;
}
