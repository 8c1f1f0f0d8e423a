/* The bytes are llvm-cov's, except that line numbers above 99999 are not cut short. */
#include "report/coverage/text.h"

#include "base/str.h"
#include "coverage/paths.h"
#include "report/coverage/colors.h"
#include "report/coverage/pages.h"
#include "report/coverage/source_walk.h"
#include "report/coverage/table.h"

enum {
    NUMBER_WIDTH = 5,
    COUNT_WIDTH = 7,
    MAX_OVERHANG = 4096, /* columns past the end of a line, as when the source has changed */
};

static const struct pk_cov_write_opts *opts_of(const struct pk_cov_frame *frame) {
    return frame->worker->writer->opts;
}

static const char *color_if(const struct pk_cov_frame *frame, bool condition, const char *color) {
    return condition && opts_of(frame)->use_color ? color : NULL;
}

static void put_colored(struct pk_buffer *out, const char *color, struct pk_str text) {
    pk_cov_start_color(out, color);
    pk_put_str(out, text);
    pk_cov_end_color(out, color);
}

static struct pk_cov_count_text count_text(const struct pk_cov_frame *frame, uint64_t count) {
    return pk_cov_count_text(opts_of(frame)->binary_counts ? count > 0 : count);
}

/* ---- Margins ---- */

/* An expansion is set in twice as far as an instantiation. */
static unsigned indent_of(const struct pk_cov_frame *frame) {
    return frame->depth + frame->n_expansions;
}

static struct pk_buffer *start_line(const struct pk_cov_frame *frame, unsigned extra_indent) {
    for (unsigned i = indent_of(frame) + extra_indent; i > 0; i--) pk_put_text(frame->worker->out, "  |");
    return frame->worker->out;
}

static size_t margin_width(const struct pk_cov_frame *frame) {
    return NUMBER_WIDTH + 1 + (opts_of(frame)->hide_line_counts ? 0 : COUNT_WIDTH + 1);
}

static void put_divider(const struct pk_cov_frame *frame) {
    struct pk_buffer *out = start_line(frame, 0);
    pk_put_text(out, "  ");
    pk_put_repeated(out, '-', margin_width(frame) + 4);
    pk_put_char(out, '\n');
}

/* ---- Lines ---- */

static bool never_ran(const struct pk_cov_segment *segment) {
    return segment->has_count && segment->count == 0;
}

static void put_source(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    struct pk_buffer *out = frame->worker->out;
    const struct pk_cov_line *counts = &line->counts;
    const char *color = NULL;
    size_t done = 0;
    if (opts_of(frame)->use_color) {
        bool is_red = counts->wrapped && !counts->wrapped->is_gap && never_ran(counts->wrapped);
        color = is_red ? PK_COV_ON_RED : NULL;
        for (size_t i = 0; i < counts->n_segments; i++) {
            const struct pk_cov_segment *segment = &counts->segments[i];
            size_t end = PK_MAX(PK_MIN((size_t)segment->column, line->text.len + 1), done + 1) - 1;
            put_colored(out, color, pk_str_slice(line->text, done, end));
            done = end;
            is_red = (is_red || !segment->is_gap) && never_ran(segment);
            color = is_red ? PK_COV_ON_RED : done + 1 == line->expansion_column ? PK_COV_ON_CYAN : NULL;
        }
    }
    put_colored(out, color, pk_str_slice(line->text, done, line->text.len));
    pk_put_char(out, '\n');
}

/* The line's last segment goes on past it, and gets no marker. */
static void put_region_markers(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    const struct pk_cov_line *counts = &line->counts;
    struct pk_buffer *out = start_line(frame, 0);
    pk_put_repeated(out, ' ', margin_width(frame));
    size_t column = 1;
    for (size_t i = 0; i + 1 < counts->n_segments; i++) {
        const struct pk_cov_segment *segment = &counts->segments[i];
        if (!segment->is_region_entry || segment->count == counts->count) continue;
        size_t at = PK_MIN((size_t)segment->column, line->text.len + MAX_OVERHANG);
        if (at > column) pk_put_repeated(out, ' ', at - column);
        struct pk_cov_count_text count = pk_cov_count_text(segment->count);
        pk_put_char(out, '^');
        pk_put(out, count.text, count.len);
        column = at + 1 + count.len;
    }
    pk_put_char(out, '\n');
}

static void put_line(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    const struct pk_cov_line *counts = &line->counts;
    struct pk_buffer *out = start_line(frame, 0);
    uint8_t digits[PK_MAX_DECIMAL_BYTES];
    size_t n_digits = (size_t)(pk_format_decimal(digits, counts->number) - digits);
    pk_put(out, "     ", NUMBER_WIDTH - PK_MIN(n_digits, NUMBER_WIDTH));
    pk_put(out, digits, n_digits);
    pk_put_char(out, '|');
    if (!opts_of(frame)->hide_line_counts) {
        struct pk_cov_count_text count = {0};
        if (counts->is_code) count = count_text(frame, counts->count);
        pk_put(out, "       ", COUNT_WIDTH - count.len);
        put_colored(out, color_if(frame, counts->has_several_regions, PK_COV_MAGENTA),
                    (struct pk_str){count.text, count.len});
        pk_put_char(out, '|');
    }
    put_source(frame, line);
    if (opts_of(frame)->show_regions && pk_cov_has_region_markers(counts)) put_region_markers(frame, line);
}

static void repeat_line(const struct pk_cov_frame *frame, const struct pk_cov_shown_line *line) {
    put_divider(frame);
    pk_put_repeated(start_line(frame, 0), ' ', margin_width(frame) + (frame->depth > 0));
    put_source(frame, line);
}

/* ---- Branches ---- */

static void put_outcome(const struct pk_cov_frame *frame, const struct pk_cov_branch *branch, bool outcome) {
    struct pk_buffer *out = frame->worker->out;
    uint64_t count = branch->counts[outcome];
    if (branch->is_folded[outcome]) {
        pk_put_text(out, "Folded");
        return;
    }
    pk_put_text(out, outcome ? "True: " : "False: ");
    if (opts_of(frame)->branches == PK_COV_BRANCH_COUNTS) {
        pk_put_text(out, count_text(frame, count).text);
    } else {
        double total = (double)branch->counts[true] + (double)branch->counts[false];
        pk_printf(out, "%.2f%%", total > 0 ? 100.0 * (double)count / total : 0.0);
    }
}

static void put_branches(const struct pk_cov_frame *frame, const struct pk_cov_branch *const *branches,
                         size_t n) {
    put_divider(frame);
    for (size_t i = 0; i < n; i++) {
        const struct pk_cov_branch *branch = branches[i];
        struct pk_buffer *out = start_line(frame, 1);
        pk_put_text(out, "  Branch (");
        pk_put_decimal(out, branch->span.line);
        pk_put_char(out, ':');
        pk_put_decimal(out, branch->span.column);
        pk_put_text(out, "): [");
        if (branch->is_folded[true] && branch->is_folded[false]) {
            pk_put_text(out, "Folded - Ignored");
        } else {
            put_outcome(frame, branch, true);
            pk_put_text(out, ", ");
            put_outcome(frame, branch, false);
        }
        pk_put_text(out, "]\n");
    }
}

/* ---- MC/DC ---- */

static void put_vectors(const struct pk_cov_frame *frame, const struct pk_cov_decision *decision) {
    static const char letters[] = {[PK_COV_FALSE] = 'F', [PK_COV_TRUE] = 'T', [PK_COV_NOT_EVALUATED] = '-'};
    uint32_t n = decision->n_conditions;
    struct pk_buffer *out = start_line(frame, 1);
    pk_put_text(out, "     ");
    if (decision->n_vectors == 0) {
        pk_put_text(out, "None.\n");
        return;
    }
    for (uint32_t i = 1; i <= n; i++) pk_printf(out, "C%u%s", i, i < n ? ", " : "    Result\n");
    for (uint32_t v = 0; v < decision->n_vectors; v++) {
        pk_printf(start_line(frame, 1), "  %u { ", v + 1);
        for (uint32_t i = 0; i < n; i++) {
            pk_put_char(out, decision->conditions[i].is_folded ? 'C' : letters[decision->vectors[v * n + i]]);
            if (i + 1 < n) pk_put_text(out, ",  ");
        }
        pk_printf(out, "  = %c      }\n", letters[v >= decision->n_false_vectors]);
    }
}

static void put_pairs(const struct pk_cov_frame *frame, const struct pk_cov_decision *decision) {
    struct pk_buffer *out = frame->worker->out;
    struct pk_cov_tally tally = {0};
    for (uint32_t i = 0; i < decision->n_conditions; i++) {
        const struct pk_cov_condition *condition = &decision->conditions[i];
        pk_printf(start_line(frame, 1), "  C%u-Pair: ", i + 1);
        if (condition->is_folded)
            pk_put_text(out, "constant folded\n");
        else if (condition->pair[0])
            pk_printf(out, "covered: (%u,%u)\n", condition->pair[0], condition->pair[1]);
        else
            pk_put_text(out, "not covered\n");
        tally.count += !condition->is_folded;
        tally.covered += !condition->is_folded && condition->pair[0];
    }
    pk_put_text(start_line(frame, 1), "  MC/DC Coverage for Decision: ");
    const char *color = color_if(frame, pk_cov_percent(tally) < 100, PK_COV_ON_RED);
    pk_cov_start_color(out, color);
    pk_printf(out, "%.2f%%", pk_cov_percent(tally));
    pk_cov_end_color(out, color);
    pk_put_char(out, '\n');
}

static void put_decision(const struct pk_cov_frame *frame, const struct pk_cov_decision *decision) {
    struct pk_cov_span span = decision->span;
    pk_printf(start_line(frame, 1), "---> MC/DC Decision Region (%u:%u) to (%u:%u)\n", span.line, span.column,
              span.end_line, span.end_column);
    pk_put_char(start_line(frame, 1), '\n');
    pk_printf(start_line(frame, 1), "  Number of Conditions: %u\n", decision->n_conditions);
    for (uint32_t i = 0; i < decision->n_conditions; i++)
        pk_printf(start_line(frame, 1), "     Condition C%u --> (%u:%u)\n", i + 1,
                  decision->conditions[i].line, decision->conditions[i].column);
    pk_put_char(start_line(frame, 1), '\n');
    pk_put_text(start_line(frame, 1), "  Executed MC/DC Test Vectors:\n");
    pk_put_char(start_line(frame, 1), '\n');
    put_vectors(frame, decision);
    pk_put_char(start_line(frame, 1), '\n');
    put_pairs(frame, decision);
    pk_put_char(start_line(frame, 1), '\n');
}

static void put_decisions(const struct pk_cov_frame *frame, const struct pk_cov_decision *const *decisions,
                          size_t n) {
    put_divider(frame);
    for (size_t i = 0; i < n; i++) put_decision(frame, decisions[i]);
}

/* ---- Frames and pages ---- */

static void put_heading(struct pk_buffer *out, const struct pk_cov_write_opts *opts, struct pk_str text,
                        const char *end) {
    const char *color = opts->use_color ? PK_COV_CYAN : NULL;
    pk_cov_start_color(out, color);
    pk_put_str(out, text);
    pk_put_text(out, end);
    pk_cov_end_color(out, color);
}

static void put_unexecuted(const struct pk_cov_frame *frame, const struct pk_cov_function *function) {
    put_divider(frame);
    struct pk_buffer *out = start_line(frame, 1);
    const char *color = color_if(frame, true, PK_COV_RED);
    pk_put_char(out, ' ');
    pk_cov_start_color(out, color);
    pk_put_text(out, "Unexecuted instantiation: ");
    pk_put_str(out, function->display_name);
    pk_put_char(out, '\n');
    pk_cov_end_color(out, color);
}

static void begin_frame(const struct pk_cov_frame *frame) {
    struct pk_cov_worker *worker = frame->worker;
    if (frame->parent) put_divider(frame->parent);
    if (frame->kind == PK_COV_FRAME_INSTANTIATION) pk_put_char(start_line(frame, 0), ' ');
    if (frame->kind == PK_COV_FRAME_INSTANTIATION || frame->kind == PK_COV_FRAME_FUNCTION)
        put_heading(worker->out, opts_of(frame), frame->function->display_name, ":\n");
    bool is_alone = worker->writer->out && pk_cov_file_count(worker->writer->cov) == 1;
    if (frame->kind != PK_COV_FRAME_FILE || is_alone) return;
    struct pk_str path = pk_cov_join_path(&worker->scratch, PK_STR(""), pk_str_of(frame->view->file->path));
    put_heading(worker->out, opts_of(frame), path, ":\n");
}

static void begin_page(struct pk_cov_worker *worker, const struct pk_cov_file *file) {
    (void)file;
    const struct pk_cov_write_opts *opts = worker->writer->opts;
    if (!opts->directory) return;
    if (opts->title && *opts->title) put_heading(worker->out, opts, pk_str_of(opts->title), "\n");
    put_heading(worker->out, opts, PK_STR("Coverage Report"), "\n");
    if (!opts->created_time) return;
    worker->scratch.size = 0;
    pk_printf(&worker->scratch, "Created: %s", opts->created_time);
    put_heading(worker->out, opts, pk_buffer_str(&worker->scratch), "\n");
}

static void end_page(struct pk_cov_worker *worker, const struct pk_cov_file *file) {
    (void)file;
    pk_put_char(worker->out, '\n');
}

static const struct pk_cov_renderer renderer = {
    .extension = "txt",
    .line = put_line,
    .branches = put_branches,
    .decisions = put_decisions,
    .unexecuted_instantiation = put_unexecuted,
    .begin_page = begin_page,
    .end_page = end_page,
    .begin_frame = begin_frame,
    .repeat_line = repeat_line,
    .end_insets = put_divider,
};

/* ---- Indexes ---- */

struct indexer {
    const struct pk_cov_writer *writer;
    size_t name_width;
};

/* Without a folder, it lists all the files. */
static bool write_index(struct indexer *indexer, const struct pk_cov_folder *folder, bool is_top,
                        struct pk_error *err) {
    const struct pk_cov_writer *writer = indexer->writer;
    struct pk_output out;
    struct pk_buffer name = {0};
    bool ok = is_top ? pk_cov_open_top_file(&out, &name, writer, "index.txt", err)
                     : pk_cov_open_page(&out, &name, writer, folder->path, "txt", err);
    if (ok && folder) pk_cov_put_folder_table(&out.buf, writer, folder, &indexer->name_width);
    if (ok && !folder) ok = pk_cov_put_file_table(&out.buf, writer, err);
    if (ok) put_heading(&out.buf, writer->opts, PK_STR("\nGenerated by profkit "), pk_version());
    if (ok) ok = pk_output_commit(&out, err);
    pk_output_discard(&out);
    pk_buffer_deinit(&name);
    return ok;
}

static bool write_folder_index(void *indexer, const struct pk_cov_folder *folder, struct pk_error *err) {
    if (folder->is_root && !write_index(indexer, folder, true, err)) return false;
    return write_index(indexer, folder, false, err);
}

bool pk_cov_write_text(const struct pk_cov_writer *writer, struct pk_error *err) {
    if (!pk_cov_write_pages(writer, &renderer, NULL, err)) return false;
    if (!writer->opts->directory) return true;
    struct indexer indexer = {.writer = writer};
    if (writer->opts->index_each_directory && pk_cov_file_count(writer->cov) > 1)
        return pk_cov_visit_folders(writer->cov, write_folder_index, &indexer, err);
    return write_index(&indexer, NULL, true, err);
}
