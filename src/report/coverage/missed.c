#include "report/coverage/missed.h"

#include "base/str.h"
#include "os/file.h"
#include "os/path.h"
#include "report/coverage/table.h"
#include "report/markup.h"

/* GitHub refuses a job's summary of over 1 MiB. */
enum {
    MAX_MARKDOWN_FILES = 2000,
    MAX_MARKDOWN_RANGES = 12,
};

struct pk_str pk_cov_path_below(const struct pk_cov_file *file, const char *folder) {
    struct pk_str path = pk_str_of(file->local_path);
    size_t length = strlen(folder);
    bool is_below = path.len > length && pk_os_same_spelling(path.ptr, folder, length) &&
                    pk_os_is_separator(path.ptr[length]);
    return is_below ? pk_str_slice(path, length + 1, path.len) : path;
}

/* Writes the file's missed lines to the worker's scratch buffer, as "12-15, 20". A range goes on over
 * comments and blank lines. */
static bool list_missed_lines(struct pk_cov_worker *worker, const struct pk_cov_file *file,
                              size_t max_ranges) {
    const struct pk_cov_view *view = pk_cov_worker_view_file(worker, file);
    if (!view) return false;
    struct pk_buffer *list = &worker->scratch;
    list->size = 0;
    size_t n_ranges = 0;
    for (struct pk_cov_line line = {0}; pk_cov_next_line(view, &line);) {
        if (!line.is_code || line.count) continue;
        uint32_t first = line.number, last = first;
        bool has_more;
        while ((has_more = pk_cov_next_line(view, &line)) && !(line.is_code && line.count))
            if (line.is_code) last = line.number;
        if (++n_ranges <= max_ranges) pk_printf(list, "%s%u", n_ranges > 1 ? ", " : "", first);
        if (n_ranges <= max_ranges && last > first) pk_printf(list, "-%u", last);
        if (!has_more) break;
    }
    if (n_ranges > max_ranges) pk_printf(list, ", and %zu more places", n_ranges - max_ranges);
    return true;
}

/* ---- Plain text ---- */

static bool write_missed_lines(struct pk_cov_worker *worker, size_t step) {
    const struct pk_cov_file *file = pk_cov_file_at(worker->writer->cov, step);
    if (!list_missed_lines(worker, file, SIZE_MAX)) return false;
    if (worker->scratch.size == 0) return true;
    pk_printf(worker->out, "Missed in %.*s: %.*s\n", PK_STR_ARGS(pk_cov_path_below(file, worker->context)),
              PK_STR_ARGS(pk_buffer_str(&worker->scratch)));
    return true;
}

bool pk_cov_write_missed(const struct pk_cov_writer *writer, struct pk_error *err) {
    char here[PK_OS_PATH_BYTES];
    if (!pk_os_real_path(".", here)) return pk_fail_errno(err, ".", "find the current directory");
    if (!pk_cov_write_table(writer, err)) return false;
    return pk_cov_write_steps(writer, pk_cov_file_count(writer->cov), write_missed_lines, here, err);
}

/* ---- Markdown ---- */

static const struct column {
    enum pk_cov_metric metric;
    const char *heading;
} columns[] = {
    {PK_COV_LINES, "Lines"},     {PK_COV_FUNCTIONS, "Functions"}, {PK_COV_INSTANTIATIONS, "Instantiations"},
    {PK_COV_REGIONS, "Regions"}, {PK_COV_BRANCHES, "Branches"},   {PK_COV_MCDC, "MC/DC"},
};

static bool is_shown(const struct pk_cov_write_opts *opts, enum pk_cov_metric metric) {
    switch (metric) {
    case PK_COV_INSTANTIATIONS: return opts->show_instantiation_summary;
    case PK_COV_REGIONS: return !opts->hide_region_summary;
    case PK_COV_BRANCHES: return !opts->hide_branch_summary;
    case PK_COV_MCDC: return opts->show_mcdc_summary;
    default: return true;
    }
}

static void put_cells(struct pk_buffer *out, const struct pk_cov_write_opts *opts,
                      const struct pk_cov_summary *summary) {
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++) {
        struct pk_cov_tally tally = summary->of[columns[i].metric];
        if (!is_shown(opts, columns[i].metric)) continue;
        if (tally.count)
            pk_printf(out, " | %.2f%% (%u/%u)", pk_cov_percent(tally), tally.covered, tally.count);
        else
            pk_put_text(out, " | -");
    }
}

struct markdown_rows {
    PK_VEC(const struct pk_cov_file *) files; /* those that have functions */
    char here[PK_OS_PATH_BYTES];
};

static bool write_markdown_row(struct pk_cov_worker *worker, size_t step) {
    const struct markdown_rows *rows = worker->context;
    const struct pk_cov_file *file = rows->files.items[step];
    if (!list_missed_lines(worker, file, MAX_MARKDOWN_RANGES)) return false;
    pk_put_text(worker->out, "| ");
    pk_put_markdown_text(worker->out, pk_cov_path_below(file, rows->here));
    put_cells(worker->out, worker->writer->opts, &file->summary);
    pk_printf(worker->out, " | %.*s |\n", PK_STR_ARGS(pk_buffer_str(&worker->scratch)));
    return true;
}

static void put_markdown_head(struct pk_buffer *out, const struct pk_cov_writer *writer) {
    const struct pk_cov_write_opts *opts = writer->opts;
    pk_put_text(out, "### ");
    pk_put_markdown_text(out, pk_str_of(opts->title && *opts->title ? opts->title : "Coverage"));
    pk_put_text(out, "\n\n| File");
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++)
        if (is_shown(opts, columns[i].metric)) pk_printf(out, " | %s", columns[i].heading);
    pk_put_text(out, " | Missed lines |\n|:--");
    for (size_t i = 0; i < PK_COUNT_OF(columns); i++)
        if (is_shown(opts, columns[i].metric)) pk_put_text(out, "|--:");
    pk_put_text(out, "|:--|\n| **Total**");
    put_cells(out, opts, pk_cov_totals(writer->cov));
    pk_put_text(out, " | |\n");
}

static bool write_markdown(const struct pk_cov_writer *writer, struct markdown_rows *rows,
                           struct pk_error *err) {
    if (!pk_os_real_path(".", rows->here)) return pk_fail_errno(err, ".", "find the current directory");
    for (size_t i = 0; i < pk_cov_file_count(writer->cov); i++) {
        const struct pk_cov_file *file = pk_cov_file_at(writer->cov, i);
        if (file->summary.of[PK_COV_FUNCTIONS].count && !pk_vec_push(&rows->files, file))
            return pk_fail_nomem(err);
    }
    size_t n_shown = PK_MIN(rows->files.count, MAX_MARKDOWN_FILES);
    put_markdown_head(writer->out, writer);
    if (!pk_cov_write_steps(writer, n_shown, write_markdown_row, rows, err)) return false;
    if (n_shown < rows->files.count)
        pk_printf(writer->out, "\nThe total includes %s more files.\n",
                  pk_grouped(rows->files.count - n_shown).text);
    return true;
}

bool pk_cov_write_markdown(const struct pk_cov_writer *writer, struct pk_error *err) {
    struct markdown_rows rows = {0};
    bool ok = write_markdown(writer, &rows, err);
    pk_vec_deinit(&rows.files);
    return ok;
}
