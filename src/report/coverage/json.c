/* The bytes are llvm-cov's: one line, with each object's keys in alphabetical order.
 *
 *     segment  [line, column, count, has count, is region entry, is gap]
 *     region   [line, column, end line, end column, count, part, expanded part, kind]
 *     branch   [line, column, end line, end column, true count, false count, part, 0, kind]
 */
#include "report/coverage/json.h"

#include <errno.h>

#include "base/json.h"
#include "base/parallel.h"
#include "base/str.h"
#include "report/coverage/numbers.h"

enum {
    FUNCTIONS_PER_STEP = 512,
    REGIONS_PER_STEP = 16384, /* those that expansions repeat */
    MAX_ITEM_BYTES = 256,
    FIRST_RELEASE_WITH_MCDC = 18,
    FIRST_RELEASE_WITH_VERSION_3 = 21,
    KIND_BRANCH = 4,
    KIND_DECISION = 5,
    KIND_CONDITION = 6,
};

/* Among the regions of the bodies of a file's functions. */
struct place {
    size_t function;
    uint32_t region;
};

/* A step's share of a file. Its expansions can be most of an export, so a file may have many steps. */
struct piece {
    const struct pk_cov_file *file;
    struct place start;
    size_t n_expansions; /* SIZE_MAX in the file's last piece */
    bool is_first;
};

struct export {
    PK_VEC(struct piece) pieces; /* by path; the steps after them write the functions */
    bool has_mcdc, is_version_3;
};

/* Many readers hold numbers as signed. */
static uint64_t clamp(uint64_t count) {
    return PK_MIN(count, (uint64_t)INT64_MAX);
}

/* Items are written with a comma after each, and this takes back the last. Nothing has been flushed since. */
static void end_list(struct pk_buffer *out) {
    if (out->size && out->bytes[out->size - 1] == ',') out->size--;
    pk_put_char(out, ']');
}

static PK_ALWAYS_INLINE uint8_t *format_span(uint8_t *to, struct pk_cov_span span) {
    *to++ = '[';
    to = pk_cov_format_number(to, span.line, ',');
    to = pk_cov_format_number(to, span.column, ',');
    to = pk_cov_format_number(to, span.end_line, ',');
    return pk_cov_format_number(to, span.end_column, ',');
}

static void put_region(struct pk_buffer *out, const struct pk_cov_region *region, uint32_t part) {
    uint8_t *to = pk_buffer_room(out, MAX_ITEM_BYTES);
    if (!to) return;
    to = format_span(to, region->span);
    to = pk_cov_format_number(to, clamp(region->count), ',');
    to = pk_cov_format_number(to, part, ',');
    to = pk_cov_format_number(to, region->expanded_part, ',');
    *to++ = (uint8_t)('0' + region->kind);
    pk_cov_commit_room(out, pk_cov_format_text(to, "],"));
}

static void put_regions(struct pk_buffer *out, const struct pk_cov_function *function) {
    pk_put_char(out, '[');
    for (uint32_t index = 0; index < function->n_parts; index++) {
        const struct pk_cov_part *part = &function->parts[index];
        for (uint32_t i = part->first_region; i < part->first_region + part->n_regions; i++)
            if (!function->regions[i].is_excluded) put_region(out, &function->regions[i], index);
    }
    end_list(out);
}

static void put_branch(struct pk_buffer *out, const struct pk_cov_branch *branch) {
    uint8_t *to = pk_buffer_room(out, MAX_ITEM_BYTES);
    if (!to) return;
    to = format_span(to, branch->span);
    to = pk_cov_format_number(to, clamp(branch->counts[true]), ',');
    to = pk_cov_format_number(to, clamp(branch->counts[false]), ',');
    to = pk_cov_format_text(pk_cov_format_number(to, branch->part, ','), "0,");
    *to++ = '0' + (branch->is_condition ? KIND_CONDITION : KIND_BRANCH);
    pk_cov_commit_room(out, pk_cov_format_text(to, "],"));
}

/* llvm-cov lists constant conditions for a file, but not for a function or an expansion. */
static void put_variable_branches(struct pk_buffer *out, const struct pk_cov_branch *branches, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (!branches[i].is_folded[true] || !branches[i].is_folded[false]) put_branch(out, &branches[i]);
}

static void put_segment(struct pk_buffer *out, const struct pk_cov_segment *segment) {
    uint8_t *to = pk_buffer_room(out, MAX_ITEM_BYTES);
    if (!to) return;
    *to++ = '[';
    to = pk_cov_format_number(to, segment->line, ',');
    to = pk_cov_format_number(to, segment->column, ',');
    to = pk_cov_format_number(to, clamp(segment->count), ',');
    to = segment->has_count ? pk_cov_format_text(to, "true,") : pk_cov_format_text(to, "false,");
    to = segment->is_region_entry ? pk_cov_format_text(to, "true,") : pk_cov_format_text(to, "false,");
    to = segment->is_gap ? pk_cov_format_text(to, "true],") : pk_cov_format_text(to, "false],");
    pk_cov_commit_room(out, to);
}

static void put_vectors(struct pk_buffer *out, const struct pk_cov_decision *decision) {
    static const char *const words[] = {
        [PK_COV_FALSE] = "false,", [PK_COV_TRUE] = "true,", [PK_COV_NOT_EVALUATED] = "null,"};
    pk_put_text(out, ",[");
    const uint8_t *next = decision->vectors;
    for (uint32_t v = 0; v < decision->n_vectors; v++) {
        pk_put_text(out, "{\"conditions\":[");
        for (uint32_t i = 0; i < decision->n_conditions; i++) pk_put_text(out, words[*next++]);
        end_list(out);
        pk_put_text(out, ",\"executed\":true,\"result\":");
        pk_put_text(out, v < decision->n_false_vectors ? "false}," : "true},");
    }
    end_list(out);
}

static void put_decision(struct pk_buffer *out, const struct export *export,
                         const struct pk_cov_decision *decision) {
    struct pk_cov_span span = decision->span;
    pk_printf(out, "[%u,%u,%u,%u,", span.line, span.column, span.end_line, span.end_column);
    if (export->is_version_3)
        pk_printf(out, "%u,%u,%u,", decision->n_vectors - decision->n_false_vectors,
                  decision->n_false_vectors, decision->part);
    pk_printf(out, "0,%d,[", KIND_DECISION);
    for (uint32_t i = 0; i < decision->n_conditions; i++)
        pk_put_text(out, decision->conditions[i].pair[0] ? "true," : "false,");
    end_list(out);
    if (export->is_version_3) put_vectors(out, decision);
    pk_put_text(out, "],");
}

/* A function with many macros names a few files thousands of times, so each path is quoted only once. */
struct quoted_paths {
    struct pk_map by_file; /* the offset in `text`, times 2^32, plus the size */
    struct pk_buffer text;
};

static void put_filenames(struct pk_buffer *out, const struct pk_cov_function *function,
                          struct quoted_paths *paths) {
    pk_put_text(out, "\"filenames\":[");
    for (uint32_t i = 0; i < function->n_parts; i++) {
        const struct pk_cov_file *file = function->parts[i].file;
        uint64_t place = pk_map_get(&paths->by_file, (uintptr_t)file);
        if (!place) {
            size_t start = paths->text.size;
            pk_put_json_string(&paths->text, pk_str_of(file->path));
            pk_put_char(&paths->text, ',');
            place = (uint64_t)start << 32 | (paths->text.size - start);
            if (paths->text.failure || !pk_map_put(&paths->by_file, (uintptr_t)file, place)) {
                out->failure = ENOMEM;
                return;
            }
        }
        pk_put(out, paths->text.bytes + (place >> 32), (uint32_t)place);
    }
    end_list(out);
}

static void deinit_paths(struct quoted_paths *paths) {
    pk_map_deinit(&paths->by_file);
    pk_buffer_deinit(&paths->text);
}

static void put_summary(struct pk_buffer *out, const struct export *export,
                        const struct pk_cov_summary *summary) {
    static const struct {
        const char *key;
        enum pk_cov_metric metric;
        bool has_missed;
    } items[] = {
        {"branches", PK_COV_BRANCHES, true},
        {"functions", PK_COV_FUNCTIONS, false},
        {"instantiations", PK_COV_INSTANTIATIONS, false},
        {"lines", PK_COV_LINES, false},
        {"mcdc", PK_COV_MCDC, true},
        {"regions", PK_COV_REGIONS, true},
    };
    for (size_t i = 0; i < PK_COUNT_OF(items); i++) {
        if (items[i].metric == PK_COV_MCDC && !export->has_mcdc) continue;
        struct pk_cov_tally tally = summary->of[items[i].metric];
        pk_printf(out, "%c\"%s\":{\"count\":%u,\"covered\":%u,", i ? ',' : '{', items[i].key, tally.count,
                  tally.covered);
        if (items[i].has_missed) pk_printf(out, "\"notcovered\":%u,", tally.count - tally.covered);
        pk_printf(out, "\"percent\":%.17g}", pk_cov_percent(tally));
    }
    pk_put_char(out, '}');
}

/* ---- Files ---- */

/* Those of inner macros come first. */
static void put_nested_branches(struct pk_buffer *out, const struct pk_cov_function *function,
                                uint32_t index) {
    const struct pk_cov_part *part = &function->parts[index];
    for (uint32_t i = part->first_region; i < part->first_region + part->n_regions; i++)
        if (function->regions[i].kind == PK_COV_EXPANSION)
            put_nested_branches(out, function, function->regions[i].expanded_part);
    put_variable_branches(out, function->branches + part->first_branch, part->n_branches);
}

/* Finds the first expansion from `*at` on, and moves past it. The order is that of the file's view. */
static bool next_expansion(const struct pk_cov_file *file, struct place *at, struct pk_cov_expansion *found) {
    for (; at->function < file->n_functions; at->function++, at->region = 0) {
        const struct pk_cov_function *function = file->functions[at->function];
        if (function->n_parts <= 1) continue;
        const struct pk_cov_part *body = &function->parts[function->main_part];
        while (at->region < body->n_regions) {
            const struct pk_cov_region *region = &function->regions[body->first_region + at->region++];
            if (region->kind != PK_COV_EXPANSION || region->is_excluded) continue;
            *found = (struct pk_cov_expansion){function, region};
            return true;
        }
    }
    return false;
}

/* Each expansion repeats all its function's paths and regions, so that text is made once and copied. */
static void put_expansions(struct pk_cov_worker *worker, const struct piece *piece) {
    struct pk_buffer *out = worker->out, *repeated = &worker->scratch;
    struct quoted_paths paths = {0};
    size_t regions_start = 0;
    const struct pk_cov_function *function = NULL;
    struct place at = piece->start;
    struct pk_cov_expansion expansion;
    for (size_t i = 0; i < piece->n_expansions && next_expansion(piece->file, &at, &expansion); i++) {
        if (i == 0 || function != expansion.function) {
            function = expansion.function;
            repeated->size = 0;
            put_filenames(repeated, function, &paths);
            pk_put_text(repeated, ",\"source_region\":");
            regions_start = repeated->size;
            pk_put_text(repeated, "\"target_regions\":");
            put_regions(repeated, function);
            if (repeated->failure) break;
        }
        if (i > 0 || !piece->is_first) pk_put_char(out, ',');
        pk_put_text(out, "{\"branches\":[");
        put_nested_branches(out, function, expansion.region->expanded_part);
        end_list(out);
        pk_put_char(out, ',');
        pk_put(out, repeated->bytes, regions_start);
        put_region(out, expansion.region, function->main_part);
        pk_put(out, repeated->bytes + regions_start, repeated->size - regions_start);
        pk_put_char(out, '}');
    }
    deinit_paths(&paths);
}

/* `view` is NULL for only a summary. */
static void put_end_of_file(struct pk_buffer *out, const struct export *export,
                            const struct pk_cov_file *file, const struct pk_cov_view *view) {
    pk_put_text(out, "\"filename\":");
    pk_put_json_string(out, pk_str_of(file->path));
    if (view && export->has_mcdc) {
        pk_put_text(out, ",\"mcdc_records\":[");
        for (size_t i = 0; i < view->n_decisions; i++) put_decision(out, export, view->decisions[i]);
        end_list(out);
    }
    if (view) {
        pk_put_text(out, ",\"segments\":[");
        for (size_t i = 0; i < view->n_segments; i++) put_segment(out, &view->segments[i]);
        end_list(out);
    }
    pk_put_text(out, ",\"summary\":");
    put_summary(out, export, &file->summary);
    pk_put_char(out, '}');
}

static bool has_expansions(const struct pk_cov_write_opts *opts) {
    return !opts->summary_only && !opts->skip_expansions;
}

static bool write_piece(struct pk_cov_worker *worker, size_t step) {
    const struct export *export = worker->context;
    const struct pk_cov_write_opts *opts = worker->writer->opts;
    const struct piece *piece = &export->pieces.items[step];
    bool is_last = piece->n_expansions == SIZE_MAX;
    struct pk_buffer *out = worker->out;
    const struct pk_cov_view *view = NULL;
    if (!opts->summary_only && (piece->is_first || is_last)) {
        view = pk_cov_worker_view_file(worker, piece->file);
        if (!view) return false;
    }
    if (piece->is_first) pk_put_text(out, step ? ",{" : "{");
    if (piece->is_first && view) {
        pk_put_text(out, "\"branches\":[");
        for (size_t i = 0; i < view->n_branches; i++) put_branch(out, view->branches[i]);
        end_list(out);
        pk_put_char(out, ',');
    }
    if (has_expansions(opts)) {
        if (piece->is_first) pk_put_text(out, "\"expansions\":[");
        put_expansions(worker, piece);
        if (is_last) pk_put_text(out, "],");
    }
    if (is_last) put_end_of_file(out, export, piece->file, view);
    return true;
}

static int compare_paths(const void *left, const void *right) {
    const struct pk_cov_file *const *a = left, *const *b = right;
    return strcmp((*a)->path, (*b)->path);
}

/* This and the next fail only when memory is out. */
static bool cut_file(struct export *export, const struct pk_cov_file *file, bool may_cut) {
    struct piece piece = {.file = file, .is_first = true};
    struct place at = {0};
    size_t n_regions = 0;
    for (struct pk_cov_expansion expansion; may_cut && next_expansion(file, &at, &expansion);) {
        piece.n_expansions++;
        n_regions += expansion.function->n_regions;
        if (n_regions < REGIONS_PER_STEP) continue;
        if (!pk_vec_push(&export->pieces, piece)) return false;
        piece = (struct piece){.file = file, .start = at};
        n_regions = 0;
    }
    piece.n_expansions = SIZE_MAX;
    return pk_vec_push(&export->pieces, piece);
}

static bool cut_files(const struct pk_cov_writer *writer, struct export *export) {
    size_t n = pk_cov_file_count(writer->cov);
    const struct pk_cov_file **files = calloc(n + 1, sizeof(const struct pk_cov_file *));
    if (!files) return false;
    for (size_t i = 0; i < n; i++) files[i] = pk_cov_file_at(writer->cov, i);
    qsort(files, n, sizeof(const struct pk_cov_file *), compare_paths);
    bool may_cut = has_expansions(writer->opts) && pk_thread_count(writer->job.n_threads, SIZE_MAX) > 1;
    bool ok = true;
    for (size_t i = 0; ok && i < n; i++) ok = cut_file(export, files[i], may_cut);
    free(files);
    return ok;
}

/* ---- Functions ---- */

static void put_function(struct pk_buffer *out, const struct export *export,
                         const struct pk_cov_function *function, struct quoted_paths *paths) {
    pk_put_text(out, "{\"branches\":[");
    put_variable_branches(out, function->branches, function->n_branches);
    end_list(out);
    pk_put_text(out, ",\"count\":");
    pk_put_decimal(out, clamp(function->count));
    pk_put_char(out, ',');
    put_filenames(out, function, paths);
    if (export->has_mcdc) {
        pk_put_text(out, ",\"mcdc_records\":[");
        for (uint32_t i = 0; i < function->n_decisions; i++)
            put_decision(out, export, &function->decisions[i]);
        end_list(out);
    }
    pk_put_text(out, ",\"name\":");
    pk_put_json_string(out, function->name);
    pk_put_text(out, ",\"regions\":");
    put_regions(out, function);
    pk_put_char(out, '}');
}

static bool write_functions(struct pk_cov_worker *worker, size_t step) {
    const pk_cov *cov = worker->writer->cov;
    struct quoted_paths paths = {0};
    if (step == 0) pk_put_text(worker->out, "],\"functions\":[");
    size_t end = PK_MIN((step + 1) * FUNCTIONS_PER_STEP, pk_cov_function_count(cov));
    for (size_t i = step * FUNCTIONS_PER_STEP; i < end; i++) {
        if (i > 0) pk_put_char(worker->out, ',');
        put_function(worker->out, worker->context, pk_cov_function_at(cov, i), &paths);
    }
    deinit_paths(&paths);
    return true;
}

static bool write_step(struct pk_cov_worker *worker, size_t step) {
    const struct export *export = worker->context;
    size_t n_pieces = export->pieces.count;
    return step < n_pieces ? write_piece(worker, step) : write_functions(worker, step - n_pieces);
}

bool pk_cov_write_json(const struct pk_cov_writer *writer, struct pk_error *err) {
    const struct pk_cov_write_opts *opts = writer->opts;
    unsigned release = opts->llvm_release ? opts->llvm_release : PK_LLVM_NEWEST;
    struct export export = {.has_mcdc = release >= FIRST_RELEASE_WITH_MCDC,
                            .is_version_3 = release >= FIRST_RELEASE_WITH_VERSION_3};
    struct pk_buffer *out = writer->out;
    pk_put_text(out, "{\"data\":[{\"files\":[");
    bool ok = cut_files(writer, &export) || pk_fail_nomem(err);
    size_t n_steps = export.pieces.count;
    if (!opts->summary_only && !opts->skip_functions)
        n_steps += pk_cov_function_count(writer->cov) / FUNCTIONS_PER_STEP + 1;
    if (ok) ok = pk_cov_write_steps(writer, n_steps, write_step, &export, err);
    pk_vec_deinit(&export.pieces);
    if (!ok) return false;
    pk_put_text(out, "],\"totals\":");
    put_summary(out, &export, pk_cov_totals(writer->cov));
    pk_printf(out, "}],\"type\":\"llvm.coverage.json.export\",\"version\":\"%s\"}",
              export.is_version_3 ? "3.1.0" : "2.0.1");
    return true;
}
