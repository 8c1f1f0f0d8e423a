/* Each file is a record, as geninfo(1) describes:
 *
 *     SF:path  FN:line,name  FNDA:count,name  DA:line,count  BRDA:line,block,branch,count  end_of_record
 *
 * FNF and FNH, BRF and BRH, and LF and LH say how many were found and hit. They are the file's summary, which
 * need not agree with the lines above them. */
#include "report/coverage/lcov.h"

#include "base/str.h"
#include "report/coverage/line_branches.h"
#include "report/coverage/numbers.h"

enum {
    MAX_LINE_BYTES = 128,
    PREFETCH_DISTANCE = 8,
    FUNCTION_LINES_PER_STEP = 2048,
};

/* A step's share of a file's FN and FNDA lines, which can be most of an export. The file's first piece also
 * has what comes before those, and its last what comes after. */
struct piece {
    const struct pk_cov_file *file;
    size_t first_line, end_line;
};

/* The format cannot quote, and a line end in a name would start a record of its own. */
static PK_ALWAYS_INLINE uint8_t *format_name(uint8_t *to, struct pk_str name) {
    if (name.len) memcpy(to, name.ptr, name.len);
    bool is_plain = name.len == 0 || !memchr(name.ptr, '\n', name.len);
    for (size_t i = 0; !is_plain && i < name.len; i++)
        if (to[i] == '\n') to[i] = '?';
    to[name.len] = '\n';
    return to + name.len + 1;
}

static void put_path(struct pk_buffer *out, struct pk_str path) {
    uint8_t *to = pk_buffer_room(out, MAX_LINE_BYTES + path.len);
    if (to) pk_cov_commit_room(out, format_name(pk_cov_format_text(to, "SF:"), path));
}

static PK_ALWAYS_INLINE void put_function(struct pk_buffer *out, const char *key, uint64_t number,
                                          struct pk_str name) {
    uint8_t *to = pk_buffer_room(out, MAX_LINE_BYTES + name.len);
    if (!to) return;
    to = pk_cov_format_number(pk_cov_format_text(to, key), number, ',');
    pk_cov_commit_room(out, format_name(to, name));
}

/* A header's functions lie all over memory, and so do their names. */
static PK_ALWAYS_INLINE void prefetch(const struct pk_cov_function *const *functions) {
    __builtin_prefetch(&functions[PREFETCH_DISTANCE]->name);
    __builtin_prefetch(&functions[PREFETCH_DISTANCE]->line);
    struct pk_str name = functions[PREFETCH_DISTANCE / 2]->name;
    __builtin_prefetch(name.ptr);
    __builtin_prefetch(name.ptr + name.len / 2);
    __builtin_prefetch(name.ptr + name.len);
}

static void put_functions(struct pk_buffer *out, const struct piece *piece) {
    const struct pk_cov_file *file = piece->file;
    for (size_t line = piece->first_line; line < piece->end_line; line++) {
        bool is_count = line >= file->n_functions;
        size_t i = is_count ? line - file->n_functions : line;
        if (i + PREFETCH_DISTANCE < file->n_functions) prefetch(file->functions + i);
        const struct pk_cov_function *function = file->functions[i];
        if (is_count)
            put_function(out, "FNDA:", function->count, function->name);
        else
            put_function(out, "FN:", function->line, function->name);
    }
}

static void put_lines(struct pk_buffer *out, const struct pk_cov_view *view) {
    for (struct pk_cov_line line = {0}; pk_cov_next_line(view, &line);) {
        uint8_t *to = line.is_code ? pk_buffer_room(out, MAX_LINE_BYTES) : NULL;
        if (!to) continue;
        to = pk_cov_format_number(pk_cov_format_text(to, "DA:"), line.number, ',');
        pk_cov_commit_room(out, pk_cov_format_number(to, line.count, '\n'));
    }
}

/* A block is one condition of a line. Its count is "-" if it was never reached. */
static void put_branch(struct pk_buffer *out, const struct pk_cov_line_branch *branch, size_t block) {
    for (size_t i = 0; i < 2; i++) {
        uint8_t *to = pk_buffer_room(out, MAX_LINE_BYTES);
        if (!to) return;
        to = pk_cov_format_number(pk_cov_format_text(to, "BRDA:"), branch->line, ',');
        to = pk_cov_format_number(to, block, ',');
        to = pk_cov_format_number(to, 2 * block + i, ',');
        if (branch->counts[false] || branch->counts[true])
            to = pk_cov_format_number(to, branch->counts[i == 0], '\n');
        else
            to = pk_cov_format_text(to, "-\n");
        pk_cov_commit_room(out, to);
    }
}

static bool put_branches(struct pk_cov_worker *worker, const struct pk_cov_view *view) {
    pk_cov_line_branches list = {0};
    bool ok =
        pk_cov_list_line_branches(&list, view, !worker->writer->opts->separate_instantiations, worker->err);
    for (size_t i = 0, block = 0; ok && i < list.count; i++) {
        block = i > 0 && list.items[i - 1].line == list.items[i].line ? block + 1 : 0;
        put_branch(worker->out, &list.items[i], block);
    }
    pk_vec_deinit(&list);
    return ok;
}

static void put_tally(struct pk_buffer *out, const char *prefix, struct pk_cov_tally tally) {
    pk_printf(out, "%sF:%u\n%sH:%u\n", prefix, tally.count, prefix, tally.covered);
}

static size_t count_function_lines(const struct pk_cov_write_opts *opts, const struct pk_cov_file *file) {
    return opts->summary_only || opts->skip_functions ? 0 : 2 * file->n_functions;
}

static bool write_piece(struct pk_cov_worker *worker, size_t step) {
    const struct pk_cov_write_opts *opts = worker->writer->opts;
    const struct piece *piece = (const struct piece *)worker->context + step;
    const struct pk_cov_file *file = piece->file;
    struct pk_buffer *out = worker->out;
    if (piece->first_line == 0) put_path(out, pk_str_of(file->path));
    put_functions(out, piece);
    if (piece->end_line < count_function_lines(opts, file)) return true;
    put_tally(out, "FN", file->summary.of[PK_COV_FUNCTIONS]);
    if (!opts->summary_only) {
        const struct pk_cov_view *view = pk_cov_worker_view_file(worker, file);
        if (!view) return false;
        put_lines(out, view);
        if (!opts->skip_branches && !put_branches(worker, view)) return false;
    }
    if (!opts->skip_branches) put_tally(out, "BR", file->summary.of[PK_COV_BRANCHES]);
    put_tally(out, "L", file->summary.of[PK_COV_LINES]);
    pk_put_text(out, "end_of_record\n");
    return true;
}

bool pk_cov_write_lcov(const struct pk_cov_writer *writer, struct pk_error *err) {
    PK_VEC(struct piece) pieces = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < pk_cov_file_count(writer->cov); i++) {
        struct piece piece = {.file = pk_cov_file_at(writer->cov, i)};
        size_t n_lines = count_function_lines(writer->opts, piece.file);
        do {
            piece.first_line = piece.end_line;
            piece.end_line = PK_MIN(piece.first_line + FUNCTION_LINES_PER_STEP, n_lines);
            ok = pk_vec_push(&pieces, piece) || pk_fail_nomem(err);
        } while (ok && piece.end_line < n_lines);
    }
    if (ok) ok = pk_cov_write_steps(writer, pieces.count, write_piece, pieces.items, err);
    pk_vec_deinit(&pieces);
    return ok;
}
