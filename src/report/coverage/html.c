/* A frame of source is a table with a row for each line. What follows a line goes inside its last cell, so a
 * row is left open until the next begins. Anchors, classes and the order of cells are llvm-cov's, since
 * scripts and links depend on them. */
#include "report/coverage/html.h"

#include "base/str.h"
#include "report/coverage/html_index.h"
#include "report/coverage/html_page.h"
#include "report/coverage/numbers.h"
#include "report/coverage/source_walk.h"
#include "report/markup.h"

enum {
    MAX_ROW_START_BYTES = 256
};

static const struct pk_cov_write_opts *opts_of(const struct pk_cov_frame *frame) {
    return frame->worker->writer->opts;
}

static void put_count(const struct pk_cov_frame *frame, uint64_t count) {
    struct pk_cov_count_text text = pk_cov_count_text(opts_of(frame)->binary_counts ? count > 0 : count);
    pk_put(frame->worker->out, text.text, text.len);
}

/* ---- Lines ---- */

/* `marked` is the region whose count appears when the pointer is over the text, or NULL. */
static void put_piece(const struct pk_cov_frame *frame, struct pk_str text, const char *color,
                      const struct pk_cov_segment *marked) {
    struct pk_buffer *out = frame->worker->out;
    if (text.len == 0) return;
    if (marked) pk_put_text(out, "<span class='tooltip'>");
    if (color) pk_put_text(out, color);
    pk_put_markup_text(out, text);
    if (color) pk_put_text(out, "</span>");
    if (!marked) return;
    pk_put_text(out, "<span class='tooltip-content'>");
    put_count(frame, marked->count);
    pk_put_text(out, "</span></span>");
}

static bool never_ran(const struct pk_cov_segment *segment) {
    return segment->has_count && segment->count == 0;
}

static void put_source(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    static const char red[] = "<span class='region red'>", cyan[] = "<span class='region cyan'>";
    const struct pk_cov_line *counts = &line->counts;
    bool is_red = counts->wrapped && !counts->wrapped->is_gap && never_ran(counts->wrapped);
    const char *color = is_red ? red : NULL;
    const struct pk_cov_segment *marked = NULL;
    size_t start = 0; // of the text that is not written yet
    pk_put_text(frame->worker->out, "<td class='code'><pre>");
    for (size_t i = 0; i < counts->n_segments; i++) {
        const struct pk_cov_segment *segment = &counts->segments[i];
        is_red = (is_red || !segment->is_gap) && never_ran(segment);
        const char *next_color = is_red ? red : segment->column == line->expansion_column ? cyan : NULL;
        bool has_own_count =
            segment->is_region_entry && segment->has_count && segment->count != counts->count;
        bool is_marked = opts_of(frame)->show_regions && has_own_count && i + 1 < counts->n_segments;
        if (next_color == color && !is_marked && !marked) continue;
        size_t end = PK_MAX(PK_MIN((size_t)segment->column, line->text.len + 1), start + 1) - 1;
        put_piece(frame, pk_str_slice(line->text, start, end), color, marked);
        start = end;
        color = next_color;
        marked = is_marked ? segment : NULL;
    }
    put_piece(frame, pk_str_slice(line->text, start, line->text.len), color, marked);
    pk_put_text(frame->worker->out, "</pre>");
}

/* Macros and instantiations repeat line numbers. A link leads to the outermost row, as only that has the id.
 */
static void put_line_number(const struct pk_cov_frame *frame, uint32_t number) {
    struct pk_buffer *out = frame->worker->out;
    uint8_t *to = pk_buffer_room(out, MAX_ROW_START_BYTES);
    if (!to) return;
    to = pk_cov_format_text(to, "</td></tr>\n<tr");
    if (frame->depth == 0 && opts_of(frame)->directory)
        to = pk_cov_format_number(pk_cov_format_text(to, " id='L"), number, '\'');
    to = pk_cov_format_number(pk_cov_format_text(to, "><td class='line-number'><a name='L"), number, '\'');
    to = pk_cov_format_number(pk_cov_format_text(to, " href='#L"), number, '\'');
    to = pk_cov_format_number(pk_cov_format_text(to, "><pre>"), number, '<');
    pk_cov_commit_room(out, pk_cov_format_text(to, "/pre></a></td>"));
}

static void put_line(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    struct pk_buffer *out = frame->worker->out;
    put_line_number(frame, line->counts.number);
    if (!opts_of(frame)->hide_line_counts && line->counts.is_code) {
        pk_put_text(out, line->counts.count ? "<td class='covered-line'><pre>"
                                            : "<td class='uncovered-line'><pre>");
        put_count(frame, line->counts.count);
        pk_put_text(out, "</pre></td>");
    } else if (!opts_of(frame)->hide_line_counts) {
        pk_put_text(out, "<td class='skipped-line'></td>");
    }
    put_source(frame, line);
}

static void repeat_line(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    pk_printf(frame->worker->out, "</td></tr>\n<tr><td colspan='%d'></td>",
              opts_of(frame)->hide_line_counts ? 1 : 2);
    put_source(frame, line);
}

/* ---- Branches and MC/DC ---- */

static void put_outcome(const struct pk_cov_frame *frame, const struct pk_cov_branch *branch, bool outcome) {
    struct pk_buffer *out = frame->worker->out;
    uint64_t count = branch->counts[outcome];
    if (branch->is_folded[outcome]) {
        pk_put_text(out, "Folded");
        return;
    }
    if (count == 0) pk_put_text(out, "<span class='red branch'>");
    pk_put_text(out, outcome ? "True: " : "False: ");
    if (opts_of(frame)->branches == PK_COV_BRANCH_COUNTS) {
        put_count(frame, count);
    } else {
        double total = (double)branch->counts[true] + (double)branch->counts[false];
        pk_printf(out, "%.2f%%", total > 0 ? 100.0 * (double)count / total : 0.0);
    }
    if (count == 0) pk_put_text(out, "</span>");
}

static void put_branches(const struct pk_cov_frame *frame, const struct pk_cov_branch *const *branches,
                         size_t n) {
    struct pk_buffer *out = frame->worker->out;
    pk_put_text(out, "<div class='expansion-view'><pre>");
    for (size_t i = 0; i < n; i++) {
        struct pk_cov_span span = branches[i]->span;
        pk_printf(out, "  Branch (<a name='L%u'>%u:%u</a>): [", span.line, span.line, span.column);
        if (branches[i]->is_folded[true] && branches[i]->is_folded[false]) {
            pk_put_text(out, "Folded - Ignored");
        } else {
            put_outcome(frame, branches[i], true);
            pk_put_text(out, ", ");
            put_outcome(frame, branches[i], false);
        }
        pk_put_text(out, "]\n");
    }
    pk_put_text(out, "</pre></div>");
}

/* A column for each condition, and a row for each test vector that ran. */
static void put_decision(struct pk_buffer *out, const struct pk_cov_decision *decision) {
    static const char letters[] = {[PK_COV_FALSE] = 'F', [PK_COV_TRUE] = 'T', [PK_COV_NOT_EVALUATED] = '-'};
    const struct pk_cov_condition *conditions = decision->conditions;
    uint32_t n = decision->n_conditions;
    pk_printf(out, "<table class='decision'><tr><th>MC/DC decision at %u:%u</th>", decision->span.line,
              decision->span.column);
    for (uint32_t i = 0; i < n; i++)
        pk_printf(out, "<th>C%u at %u:%u</th>", i + 1, conditions[i].line, conditions[i].column);
    pk_put_text(out, "<th>Result</th></tr>");
    for (uint32_t vector = 0; vector < decision->n_vectors; vector++) {
        pk_printf(out, "<tr><td>Test vector %u</td>", vector + 1);
        for (uint32_t i = 0; i < n; i++)
            pk_printf(out, "<td>%c</td>",
                      conditions[i].is_folded ? 'C' : letters[decision->vectors[vector * n + i]]);
        pk_printf(out, "<td>%c</td></tr>", letters[vector >= decision->n_false_vectors]);
    }
    pk_put_text(out, "<tr><td>Covered by</td>");
    for (uint32_t i = 0; i < n; i++) {
        if (conditions[i].is_folded)
            pk_put_text(out, "<td>constant</td>");
        else if (conditions[i].pair[0])
            pk_printf(out, "<td>%u and %u</td>", conditions[i].pair[0], conditions[i].pair[1]);
        else
            pk_put_text(out, "<td><span class='red branch'>no pair</span></td>");
    }
    pk_put_text(out, "<td></td></tr></table>");
}

static void put_decisions(const struct pk_cov_frame *frame, const struct pk_cov_decision *const *decisions,
                          size_t n) {
    pk_put_text(frame->worker->out, "<div class='expansion-view'>");
    for (size_t i = 0; i < n; i++) put_decision(frame->worker->out, decisions[i]);
    pk_put_text(frame->worker->out, "</div>");
}

/* ---- Frames and pages ---- */

static void put_title(struct pk_buffer *out, const char *prefix, struct pk_str name) {
    pk_put_text(out, "<div class='source-name-title'><pre>");
    pk_put_text(out, prefix);
    pk_put_markup_text(out, name);
    pk_put_text(out, "</pre></div>");
}

static void put_unexecuted(const struct pk_cov_frame *frame, const struct pk_cov_function *function) {
    pk_put_text(frame->worker->out, "<div class='expansion-view'>");
    put_title(frame->worker->out, "Unexecuted instantiation: ", function->display_name);
    pk_put_text(frame->worker->out, "</div>");
}

static void begin_frame(const struct pk_cov_frame *frame) {
    struct pk_buffer *out = frame->worker->out;
    pk_put_text(out, frame->parent ? "<div class='expansion-view'><div class='centered'>"
                                   : "<div class='centered source'>");
    if (frame->kind == PK_COV_FRAME_FILE)
        put_title(out, "", pk_str_of(frame->view->file->path));
    else if (frame->kind != PK_COV_FRAME_EXPANSION)
        put_title(out, "", frame->function->display_name);
    pk_put_text(out, "<table><tr class='headings'><td>Line</td>");
    if (!opts_of(frame)->hide_line_counts) pk_put_text(out, "<td>Count</td>");
    pk_put_text(out, "<td>Source");
}

static void end_frame(const struct pk_cov_frame *frame) {
    pk_put_text(frame->worker->out, "</td></tr></table></div>");
    if (frame->parent) pk_put_text(frame->worker->out, "</div>");
}

static void begin_page(struct pk_cov_worker *worker, const struct pk_cov_file *file) {
    if (!worker->writer->opts->directory) return;
    size_t depth = pk_cov_page_depth(&worker->scratch, pk_str_of(file->path));
    struct pk_cov_tally lines = file->summary.of[PK_COV_LINES];
    pk_cov_begin_html(worker->out, worker->writer, pk_str_of(file->path), depth);
    pk_put_text(worker->out, "<nav id='controls'><a href='");
    pk_cov_put_way_up(worker->out, depth);
    pk_printf(worker->out, "index.html'>All files</a><span>%u of %u lines covered</span></nav>",
              lines.covered, lines.count);
}

static void end_page(struct pk_cov_worker *worker, const struct pk_cov_file *file) {
    (void)file;
    if (worker->writer->opts->directory) pk_cov_end_html(worker->out);
}

static const struct pk_cov_renderer renderer = {
    .extension = "html",
    .line = put_line,
    .branches = put_branches,
    .decisions = put_decisions,
    .unexecuted_instantiation = put_unexecuted,
    .begin_page = begin_page,
    .end_page = end_page,
    .begin_frame = begin_frame,
    .end_frame = end_frame,
    .repeat_line = repeat_line,
    .can_copy_lines = true,
};

/* All the files, one below another. */
static bool write_one_page(const struct pk_cov_writer *writer, struct pk_error *err) {
    pk_cov_begin_html(writer->out, writer, PK_STR(""), 0);
    pk_put_text(writer->out, "<nav id='controls'></nav>");
    if (!pk_cov_write_pages(writer, &renderer, NULL, err)) return false;
    pk_cov_end_html(writer->out);
    return true;
}

bool pk_cov_write_html(const struct pk_cov_writer *writer, struct pk_error *err) {
    if (!writer->opts->directory) return write_one_page(writer, err);
    if (!pk_cov_write_html_assets(writer, err)) return false;
    if (!pk_cov_write_pages(writer, &renderer, NULL, err)) return false;
    return pk_cov_write_html_indexes(writer, err);
}
