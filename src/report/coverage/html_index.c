/* An index is a plain table whose rows are spelled as llvm-cov's, since scripts read them.
 * page/coverage_index.js adds sorting, searching and folders. */
#include "report/coverage/html_index.h"

#include "base/str.h"
#include "report/coverage/folders.h"
#include "report/coverage/html_page.h"
#include "report/coverage/pages.h"
#include "report/coverage/source_walk.h"
#include "report/markup.h"

struct index {
    const struct pk_cov_writer *writer;
    double high_watermark, low_watermark;
    struct column {
        enum pk_cov_metric metric;
        const char *heading;
    } columns[PK_COV_N_METRICS];
    size_t n_columns;

    struct pk_buffer *out;
    size_t depth; /* of the page that is being written */
    struct pk_buffer scratch;
};

static void choose_columns(struct index *index) {
    const struct pk_cov_write_opts *opts = index->writer->opts;
    struct column *next = index->columns;
    *next++ = (struct column){PK_COV_FUNCTIONS, "Function Coverage"};
    if (opts->show_instantiation_summary)
        *next++ = (struct column){PK_COV_INSTANTIATIONS, "Instantiation Coverage"};
    *next++ = (struct column){PK_COV_LINES, "Line Coverage"};
    if (!opts->hide_region_summary) *next++ = (struct column){PK_COV_REGIONS, "Region Coverage"};
    if (!opts->hide_branch_summary) *next++ = (struct column){PK_COV_BRANCHES, "Branch Coverage"};
    if (opts->show_mcdc_summary) *next++ = (struct column){PK_COV_MCDC, "MC/DC"};
    index->n_columns = (size_t)(next - index->columns);
}

static const char *color_of(const struct index *index, struct pk_cov_tally tally) {
    if (tally.count == 0) return "gray";
    if (pk_cov_percent(tally) >= index->high_watermark) return "green";
    return pk_cov_percent(tally) >= index->low_watermark ? "yellow" : "red";
}

/* Ends the row that the caller began with a name. */
static void put_tallies(const struct index *index, const struct pk_cov_summary *summary) {
    for (size_t i = 0; i < index->n_columns; i++) {
        struct pk_cov_tally tally = summary->of[index->columns[i].metric];
        pk_printf(index->out, "<td class='column-entry-%s'><pre>", color_of(index, tally));
        if (tally.count)
            pk_printf(index->out, "%7.2f%% (%u/%u)</pre></td>", pk_cov_percent(tally), tally.covered,
                      tally.count);
        else
            pk_put_text(index->out, "- (0/0)</pre></td>");
    }
    pk_put_text(index->out, "</tr>\n");
}

static void put_page_address(struct index *index, struct pk_str path) {
    index->scratch.size = 0;
    pk_cov_put_page_name(&index->scratch, path, "html");
    pk_cov_put_way_up(index->out, index->depth);
    pk_put_url_path(index->out, pk_buffer_str(&index->scratch));
}

static void put_link(struct index *index, const struct pk_cov_entry *entry) {
    pk_put_text(index->out, "<a href='");
    put_page_address(index, entry->path);
    pk_put_text(index->out, "'>");
    pk_put_markup_text(index->out, entry->name);
    pk_put_text(index->out, "</a>");
}

static bool has_functions(const struct pk_cov_entry *entry) {
    return entry->summary.of[PK_COV_FUNCTIONS].count > 0;
}

static void put_table(struct index *index, const struct pk_cov_folder *folder) {
    struct pk_buffer *out = index->out;
    // The watermarks are in hundredths of a percent, as whole numbers do not depend on the locale.
    pk_printf(
        out,
        "<div class='centered'><table id='index' data-high='%u' data-low='%u'><thead><tr><th>Filename</th>",
        (unsigned)(100 * index->high_watermark + 0.5), (unsigned)(100 * index->low_watermark + 0.5));
    for (size_t i = 0; i < index->n_columns; i++)
        pk_printf(out, "<th%s>%s</th>", index->columns[i].metric == PK_COV_LINES ? " class='lines'" : "",
                  index->columns[i].heading);
    pk_put_text(out, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < folder->n_entries; i++) {
        if (!has_functions(&folder->entries[i])) continue;
        pk_put_text(out, "<tr class='light-row'><td><pre>");
        put_link(index, &folder->entries[i]);
        pk_put_text(out, "</pre></td>");
        put_tallies(index, &folder->entries[i].summary);
    }
    pk_put_text(out, "</tbody><tfoot><tr class='light-row-bold'><td><pre>Totals</pre></td>");
    put_tallies(index, &folder->summary);
    pk_put_text(out, "</tfoot></table></div>");
}

/* Such as headers that hold only macros. */
static void put_files_without_functions(struct index *index, const struct pk_cov_folder *folder) {
    bool is_first = true;
    for (size_t i = 0; i < folder->n_entries; i++) {
        const struct pk_cov_entry *entry = &folder->entries[i];
        if (has_functions(entry) || (entry->file && !pk_cov_has_page(index->writer, entry->file))) continue;
        pk_put_text(index->out, is_first ? "<p class='without-code'>Files without functions: " : ", ");
        put_link(index, entry);
        is_first = false;
    }
    if (!is_first) pk_put_text(index->out, "</p>");
}

static void put_index(struct index *index, const struct pk_cov_folder *folder) {
    struct pk_buffer *out = index->out;
    pk_cov_begin_html(out, index->writer, PK_STR(""), index->depth);
    pk_put_text(out, "<nav>");
    if (!folder->is_root) {
        pk_put_text(out, "<a href='");
        pk_cov_put_way_up(out, index->depth);
        pk_put_text(out, "index.html'>All files</a>");
    }
    pk_put_text(out, "<span class='code path'>");
    pk_put_markup_text(out, folder->path);
    pk_put_text(out, "</span><input id='search' type='search' placeholder='Search files (press /)' "
                     "aria-label='Search files' autocomplete='off' spellcheck='false' hidden>"
                     "<span id='found' class='quiet' role='status'></span></nav>");
    put_table(index, folder);
    put_files_without_functions(index, folder);
    pk_cov_end_html(out);
}

static bool write_index(struct index *index, const struct pk_cov_folder *folder, bool is_top,
                        struct pk_error *err) {
    struct pk_output out;
    struct pk_buffer name = {0};
    bool ok = is_top ? pk_cov_open_top_file(&out, &name, index->writer, "index.html", err)
                     : pk_cov_open_page(&out, &name, index->writer, folder->path, "html", err);
    index->out = &out.buf;
    index->depth = is_top ? 0 : pk_cov_page_depth(&index->scratch, folder->path);
    if (ok) put_index(index, folder);
    if (ok && index->scratch.failure) ok = pk_fail_nomem(err);
    if (ok) ok = pk_output_commit(&out, err);
    index->out = NULL;
    pk_output_discard(&out);
    pk_buffer_deinit(&name);
    return ok;
}

static bool write_top_index(void *index, const struct pk_cov_folder *folder, struct pk_error *err) {
    return write_index(index, folder, true, err);
}

static bool write_folder_index(void *index, const struct pk_cov_folder *folder, struct pk_error *err) {
    if (folder->is_root && !write_index(index, folder, true, err)) return false;
    return write_index(index, folder, false, err);
}

bool pk_cov_write_html_indexes(const struct pk_cov_writer *writer, struct pk_error *err) {
    const struct pk_cov_write_opts *opts = writer->opts;
    bool has_watermarks = opts->high_watermark > 0 || opts->low_watermark > 0;
    struct index index = {.writer = writer,
                          .high_watermark = has_watermarks ? opts->high_watermark : 100,
                          .low_watermark = has_watermarks ? opts->low_watermark : 80};
    choose_columns(&index);
    bool ok = opts->index_each_directory && pk_cov_file_count(writer->cov) > 1
                  ? pk_cov_visit_folders(writer->cov, write_folder_index, &index, err)
                  : pk_cov_visit_flat(writer->cov, write_top_index, &index, err);
    pk_buffer_deinit(&index.scratch);
    return ok;
}
