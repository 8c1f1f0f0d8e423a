/* A row of the column "source" is a file, in JSON: {"note": "...", "lines": [[7, "120", "text"], ...]}. A
 * line's count is a string, as JavaScript would round a large number, and is empty if the line has none. */
#include "report/html_source.h"

#include "analysis/annotate/source_lines.h"
#include "analysis/annotate/source_text.h"
#include "base/str.h"
#include "report/html_columns.h"

enum {
    CONTEXT_LINES = 5,
    MAX_LINE_BYTES = 500,
    MAX_TEXT_BYTES = 32 << 20, /* after so many, the colder files have counts but no text */
};

/* ---- Reading ---- */

/* A pk_warn_fn. Whoever gets the page must see what its maker saw in the terminal. */
static void keep_warning(void *context, const struct pk_error *warning) {
    struct pk_html_source *source = context;
    const struct pk_report_opts *opts = &source->request->opts;
    source->out_of_memory |= pk_intern(&source->warnings, pk_str_of(warning->message)) == PK_NO_ID;
    if (opts->warn) opts->warn(opts->warn_context, warning);
}

bool pk_html_source_open(struct pk_html_source *source, const struct pk_html_request *request,
                         struct pk_error *err) {
    *source = (struct pk_html_source){.request = request};
    if (!request->opts.binary_path) return true;
    struct pk_source_lines_opts opts = {.size = sizeof opts,
                                        .n_threads = request->opts.n_threads,
                                        .warn = keep_warning,
                                        .warn_context = source,
                                        .other_binaries = request->opts.other_binaries,
                                        .n_other_binaries = request->opts.n_other_binaries,
                                        .architecture = request->opts.architecture};
    pk_source_lines *lines =
        pk_source_lines_open_with_starts(request->profile, request->opts.binary_path, &opts, err);
    if (!lines) return false;
    source->lines = lines;
    source->file_of_path = calloc(lines->paths.strings.count + 1, sizeof *source->file_of_path);
    if (!source->file_of_path || source->out_of_memory) return pk_fail_nomem(err);
    for (uint32_t i = 0; i < lines->files.count; i++)
        source->file_of_path[pk_interner_find(&lines->paths, lines->files.items[i].path)] = i + 1;
    return true;
}

void pk_html_source_deinit(struct pk_html_source *source) {
    pk_source_lines_close(source->lines);
    free(source->file_of_path);
    pk_interner_deinit(&source->warnings);
}

struct pk_html_place pk_html_source_place(const struct pk_html_source *source,
                                          const struct pk_function *function) {
    uint64_t start = source->lines ? pk_map_get(&source->lines->starts, function->name_hash) : 0;
    uint32_t file = start ? source->file_of_path[start >> 32] : 0;
    return (struct pk_html_place){file, file ? (uint32_t)start : 0};
}

/* ---- Writing ---- */

struct writer {
    struct pk_buffer *out;
    struct pk_json *summary;
    const struct pk_html_request *request;
    struct pk_unread_files unread;
    size_t n_text_bytes;
};

/* Numbers must rise from call to call. Writes nothing for a line that has neither text nor a count. */
static void put_line(struct pk_json *json, struct pk_lines *text, uint64_t number, const uint64_t *count) {
    struct pk_str line = PK_STR("");
    while (text->number < number && pk_lines_next(text, &line)) continue;
    bool has_text = text->number == number;
    if (!count && !has_text) return;
    uint8_t digits[PK_MAX_DECIMAL_BYTES] = {0};
    size_t n_digits = count ? (size_t)(pk_format_decimal(digits, *count) - digits) : 0;
    pk_json_begin_array(json);
    pk_json_u64(json, number);
    pk_json_str(json, (struct pk_str){(const char *)digits, n_digits});
    pk_json_str(json, pk_str_slice(line, 0, has_text ? PK_MIN(line.len, MAX_LINE_BYTES) : 0));
    pk_json_end_array(json);
}

static void put_lines(struct pk_json *json, const struct pk_source_file *file, struct pk_lines *text) {
    pk_json_begin_array(pk_json_key(json, "lines"));
    uint64_t number = 1;
    for (size_t i = 0; i < file->n_lines; i++) {
        const struct pk_source_line *counted = &file->lines[i];
        uint64_t first = counted->line - PK_MIN(counted->line, CONTEXT_LINES);
        uint64_t end = (uint64_t)counted->line + CONTEXT_LINES + 1;
        if (i + 1 < file->n_lines) end = PK_MIN(end, file->lines[i + 1].line);
        for (number = PK_MAX(number, first); number < end; number++)
            put_line(json, text, number, number == counted->line ? &counted->count : NULL);
    }
    pk_json_end_array(json);
}

/* `note` tells why the file has no text, or is NULL. */
static void put_file_row(struct writer *w, const struct pk_source_file *file, struct pk_lines *text,
                         const char *note) {
    struct pk_buffer row = {0};
    struct pk_json json = {.out = &row, .compact = true};
    pk_json_begin_object(&json);
    if (note) pk_json_text(pk_json_key(&json, "note"), note);
    put_lines(&json, file, text);
    pk_json_end_object(&json);
    pk_html_put_block(w->out, "source", 1, &row);
    if (!note) w->n_text_bytes += row.size;
    pk_buffer_deinit(&row);

    pk_json_begin_object(w->summary);
    pk_json_str(pk_json_key(w->summary, "path"), file->path);
    pk_json_bool(pk_json_key(w->summary, "has_text"), !note);
    pk_json_end_object(w->summary);
}

static bool put_file(struct writer *w, const struct pk_source_file *file, struct pk_error *err) {
    struct pk_lines text = {0}, no_text = {0};
    if (w->n_text_bytes >= MAX_TEXT_BYTES) {
        put_file_row(w, file, &no_text,
                     "the page has no room for the text of so cold a file; 'profkit annotate' shows it");
        return true;
    }
    const struct pk_report_opts *opts = &w->request->opts;
    struct pk_input in = {0};
    bool is_read = pk_source_file_read(file, opts->source_prefixes, opts->n_source_prefixes, &in, &text, err);
    bool ok = is_read || err->code != PK_ERR_NOMEM;
    if (is_read) {
        put_file_row(w, file, &text, NULL);
    } else if (ok) {
        pk_unread_files_note(&w->unread, err);
        put_file_row(w, file, &no_text, err->message);
    }
    pk_input_deinit(&in);
    return ok;
}

bool pk_html_source_put(struct pk_buffer *out, struct pk_json *summary, const struct pk_html_source *source,
                        struct pk_error *err) {
    if (!source->lines) return true;
    const struct pk_html_request *request = source->request;
    struct pk_job job = pk_job_of(&request->opts);
    struct writer w = {
        .out = out, .summary = summary, .request = request, .unread = {pk_job_warner(&job), 0}};
    pk_json_begin_object(pk_json_key(summary, "source"));
    const char *caveat = pk_source_lines_caveat(request->profile);
    if (caveat) pk_json_text(pk_json_key(summary, "caveat"), caveat);

    pk_json_begin_array(pk_json_key(summary, "warnings"));
    for (size_t i = 0; i < source->warnings.strings.count; i++)
        pk_json_str(summary, source->warnings.strings.items[i]);
    pk_json_end_array(summary);

    pk_json_begin_array(pk_json_key(summary, "files"));
    for (size_t i = 0; i < source->lines->files.count; i++) {
        if (!pk_job_advance(&job, pk_buffer_position(out), 0, err)) return false;
        if (!put_file(&w, &source->lines->files.items[i], err)) return false;
    }
    pk_json_end_array(summary);
    pk_json_end_object(summary);
    pk_unread_files_finish(&w.unread);
    return true;
}
