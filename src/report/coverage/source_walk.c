#include "report/coverage/source_walk.h"

#include "base/intern.h"
#include "base/sort.h"
#include "base/str.h"
#include "report/coverage/pages.h"

/* What follows a line, in the order in which it does. */
enum inset_kind {
    INSET_EXPANSION,
    INSET_INSTANTIATION,
    INSET_BRANCHES,
    INSET_DECISIONS,
};

/* The key is the line, the kind and, for an expansion, the column. The value is a function for an
 * instantiation; else the index of the first item in the view, with the number of items above it. */
typedef PK_VEC(struct pk_keyed) insets;

enum {
    LINE_SHIFT = 34,
    KIND_SHIFT = 32,
    MAX_REMEMBERED_BYTES = 128 << 10,
    LINES_PER_FUNCTION = 8, /* a guess, to weigh a file's instantiations against its lines */
};

/* The text of recent instantiations' lines. Most have the same regions and counts as another. */
struct remembered {
    struct pk_map by_regions; /* the offset in `text`, times 2^32, plus the size */
    struct pk_buffer text;
};

struct walk {
    const struct pk_cov_renderer *renderer;
    struct pk_cov_worker *worker;
    struct remembered *remembered;
};

static bool add_inset(insets *list, uint32_t line, enum inset_kind kind, uint32_t column, uint64_t value) {
    uint64_t key = (uint64_t)line << LINE_SHIFT | (uint64_t)kind << KIND_SHIFT | column;
    return pk_vec_push(list, (struct pk_keyed){key, value});
}

static uint32_t line_of(const struct pk_keyed *inset) {
    return (uint32_t)(inset->key >> LINE_SHIFT);
}

static enum inset_kind kind_of(const struct pk_keyed *inset) {
    return (enum inset_kind)(inset->key >> KIND_SHIFT & 3);
}

/* Neighbours in the view that share a line share an inset. */
static bool add_item(insets *list, uint32_t line, enum inset_kind kind, size_t index) {
    if (index == 0 || line_of(&list->items[list->count - 1]) != line)
        return add_inset(list, line, kind, 0, UINT64_C(1) << 32 | index);
    list->items[list->count - 1].value += UINT64_C(1) << 32;
    return true;
}

static uint32_t last_line_of(const struct pk_cov_function *function) {
    const struct pk_cov_part *body = &function->parts[function->main_part];
    uint32_t line = 0;
    for (uint32_t i = 0; i < body->n_regions; i++)
        line = PK_MAX(line, function->regions[body->first_region + i].span.end_line);
    return line;
}

static bool add_instantiations(insets *list, const struct pk_cov_file *file) {
    for (const struct pk_cov_group *group = file->groups; group < file->groups + file->n_groups; group++) {
        for (size_t i = 0; group->n_functions > 1 && i < group->n_functions; i++) {
            const struct pk_cov_function *function = group->functions[i];
            if (!add_inset(list, last_line_of(function), INSET_INSTANTIATION, 0, (uintptr_t)function))
                return false;
        }
    }
    return true;
}

/* A macro has no inset if it has no text to show. */
static bool add_expansions(insets *list, const struct pk_cov_frame *frame) {
    for (size_t i = 0; i < frame->view->n_expansions; i++) {
        const struct pk_cov_expansion *expansion = &frame->view->expansions[i];
        const struct pk_cov_part *part = &expansion->function->parts[expansion->region->expanded_part];
        const struct pk_cov_text *text;
        if (part->n_regions == 0) continue;
        if (!pk_cov_worker_text(frame->worker, part->file, &text)) return false;
        struct pk_cov_span site = expansion->region->span;
        if (text && !add_inset(list, site.line, INSET_EXPANSION, site.column, i))
            return pk_fail_nomem(frame->worker->err);
    }
    return true;
}

static bool list_insets(insets *list, const struct pk_cov_frame *frame) {
    const struct pk_cov_write_opts *opts = frame->worker->writer->opts;
    const struct pk_cov_view *view = frame->view;
    if (opts->show_expansions && !add_expansions(list, frame)) return false;
    bool ok = true;
    if (frame->kind == PK_COV_FRAME_FILE && !opts->hide_instantiations)
        ok = add_instantiations(list, view->file);
    for (size_t i = 0; ok && opts->branches != PK_COV_BRANCHES_HIDDEN && i < view->n_branches; i++)
        ok = add_item(list, view->branches[i]->span.line, INSET_BRANCHES, i);
    for (size_t i = 0; ok && opts->show_mcdc && i < view->n_decisions; i++)
        ok = add_item(list, view->decisions[i]->span.end_line, INSET_DECISIONS, i);
    if (ok && list->count > 1) ok = pk_sort_keyed(list->items, list->count);
    return ok || pk_fail_nomem(frame->worker->err);
}

static bool walk_lines(const struct walk *walk, const struct pk_cov_frame *frame);

static bool walk_lines_of_part(const struct walk *walk, struct pk_cov_frame *frame, uint32_t part) {
    struct pk_cov_view *view = pk_cov_worker_view(walk->worker, frame->depth);
    if (!view || !pk_cov_view_part(view, frame->function, part, walk->worker->err)) return false;
    frame->view = view;
    return walk_lines(walk, frame);
}

/* Functions share their array of regions only if their mappings and counts are the same. */
static bool copy_or_walk_lines(const struct walk *walk, struct pk_cov_frame *frame, uint32_t part) {
    struct remembered *remembered = walk->remembered;
    struct pk_buffer *out = walk->worker->out, *text = &remembered->text;
    uint64_t key = (uintptr_t)frame->function->regions, place = pk_map_get(&remembered->by_regions, key);
    if (place) {
        pk_put(out, text->bytes + (place >> 32), (uint32_t)place);
        return true;
    }
    if (text->size > MAX_REMEMBERED_BYTES) {
        pk_map_clear(&remembered->by_regions);
        text->size = 0;
    }
    size_t start = text->size;
    walk->worker->out = text;
    bool ok = walk_lines_of_part(walk, frame, part);
    walk->worker->out = out;
    if (!ok) return false;
    if (text->failure) return pk_fail_nomem(walk->worker->err);
    size_t size = text->size - start;
    pk_put_str(out, pk_str_slice(pk_buffer_str(text), start, text->size));
    if (size == 0 || size > MAX_REMEMBERED_BYTES) return true;
    return pk_map_put(&remembered->by_regions, key, (uint64_t)start << 32 | size) ||
           pk_fail_nomem(walk->worker->err);
}

/* `parent` may be NULL. */
static bool walk_part(const struct walk *walk, const struct pk_cov_frame *parent, enum pk_cov_frame_kind kind,
                      const struct pk_cov_function *function, uint32_t part) {
    struct pk_cov_frame frame = {
        .worker = walk->worker, .kind = kind, .parent = parent, .function = function};
    if (parent) {
        frame.depth = parent->depth + 1;
        frame.n_expansions = parent->n_expansions + (kind == PK_COV_FRAME_EXPANSION);
    }
    if (!pk_cov_worker_text(walk->worker, function->parts[part].file, &frame.text)) return false;
    if (!frame.text) return true;
    if (walk->renderer->begin_frame) walk->renderer->begin_frame(&frame);
    bool may_repeat = kind == PK_COV_FRAME_INSTANTIATION && walk->renderer->can_copy_lines;
    bool ok = may_repeat ? copy_or_walk_lines(walk, &frame, part) : walk_lines_of_part(walk, &frame, part);
    if (ok && walk->renderer->end_frame) walk->renderer->end_frame(&frame);
    return ok;
}

static bool walk_inset(const struct walk *walk, const struct pk_cov_frame *frame,
                       const struct pk_keyed *inset) {
    const struct pk_cov_view *view = frame->view;
    size_t first = (uint32_t)inset->value, n = (size_t)(inset->value >> 32);
    switch (kind_of(inset)) {
    case INSET_EXPANSION:
        return walk_part(walk, frame, PK_COV_FRAME_EXPANSION, view->expansions[first].function,
                         view->expansions[first].region->expanded_part);
    case INSET_INSTANTIATION: {
        const struct pk_cov_function *function = (const struct pk_cov_function *)(uintptr_t)inset->value;
        if (function->count)
            return walk_part(walk, frame, PK_COV_FRAME_INSTANTIATION, function, function->main_part);
        walk->renderer->unexecuted_instantiation(frame, function);
        break;
    }
    case INSET_BRANCHES: walk->renderer->branches(frame, view->branches + first, n); break;
    case INSET_DECISIONS: walk->renderer->decisions(frame, view->decisions + first, n); break;
    }
    return true;
}

/* `*next` is the first inset that is not above the line. */
static bool walk_line(const struct walk *walk, const struct pk_cov_frame *frame,
                      struct pk_cov_shown_line *line, const insets *list, size_t *next) {
    const struct pk_cov_renderer *renderer = walk->renderer;
    size_t first = *next;
    while (first < list->count && line_of(&list->items[first]) < line->counts.number) first++;
    size_t end = first;
    while (end < list->count && line_of(&list->items[end]) == line->counts.number) end++;
    *next = end;
    line->expansion_column = first < end ? (uint32_t)list->items[first].key : 0;
    renderer->line(frame, line);
    for (size_t i = first; i < end; i++) {
        line->expansion_column = (uint32_t)list->items[i].key;
        if (i > first && kind_of(&list->items[i]) == INSET_EXPANSION && renderer->repeat_line)
            renderer->repeat_line(frame, line);
        if (!walk_inset(walk, frame, &list->items[i])) return false;
    }
    if (first < end && renderer->end_insets) renderer->end_insets(frame);
    return true;
}

/* A file's frame has all its lines. Others have those from their first segment to their last. */
static bool walk_each_line(const struct walk *walk, const struct pk_cov_frame *frame, const insets *list) {
    struct pk_cov_line counted = {0};
    bool has_counted = pk_cov_next_line(frame->view, &counted), is_whole = frame->kind == PK_COV_FRAME_FILE;
    if (has_counted && counted.number == 0) has_counted = pk_cov_next_line(frame->view, &counted);
    size_t next_inset = 0;
    for (size_t number = is_whole ? 1 : counted.number; has_counted || is_whole; number++) {
        if (number > frame->text->n_lines) break;
        struct pk_cov_shown_line line = {.counts.number = (uint32_t)number,
                                         .text = pk_cov_text_line(frame->text, number)};
        if (has_counted && counted.number == number) {
            line.counts = counted;
            has_counted = pk_cov_next_line(frame->view, &counted);
        }
        if (!walk_line(walk, frame, &line, list, &next_inset)) return false;
    }
    return true;
}

static bool walk_lines(const struct walk *walk, const struct pk_cov_frame *frame) {
    insets list = {0};
    bool ok = list_insets(&list, frame);
    if (ok) ok = walk_each_line(walk, frame, &list);
    pk_vec_deinit(&list);
    return ok;
}

static bool walk_page(const struct walk *walk, const struct pk_cov_file *file,
                      const struct pk_cov_text *text) {
    struct pk_cov_worker *worker = walk->worker;
    if (walk->renderer->begin_page) walk->renderer->begin_page(worker, file);
    if (worker->writer->traits.has_function_filter) {
        for (size_t i = 0; i < file->n_functions; i++) {
            const struct pk_cov_function *function = file->functions[i];
            if (function->is_selected &&
                !walk_part(walk, NULL, PK_COV_FRAME_FUNCTION, function, function->main_part))
                return false;
        }
    } else {
        struct pk_cov_frame frame = {.worker = worker, .kind = PK_COV_FRAME_FILE, .text = text};
        frame.view = pk_cov_worker_view_file(worker, file);
        if (!frame.view) return false;
        if (walk->renderer->begin_frame) walk->renderer->begin_frame(&frame);
        if (!walk_lines(walk, &frame)) return false;
        if (walk->renderer->end_frame) walk->renderer->end_frame(&frame);
    }
    if (walk->renderer->end_page) walk->renderer->end_page(worker, file);
    return true;
}

bool pk_cov_has_page(const struct pk_cov_writer *writer, const struct pk_cov_file *file) {
    return !writer->traits.has_function_filter || file->summary.of[PK_COV_FUNCTIONS].count > 0;
}

/* Paths such as "a/../b" and "b" have one page. One step writes both, so that the last always wins. */
struct namesake {
    size_t next; /* the next such file, or 0 */
    bool has_earlier;
};

struct pages {
    const struct pk_cov_renderer *renderer;
    void *context;
    struct namesake *namesakes; /* by file, for a directory */
};

static bool write_page(const struct walk *walk, const struct pk_cov_file *file) {
    struct pk_cov_worker *worker = walk->worker;
    const struct pk_cov_writer *writer = worker->writer;
    const struct pk_cov_text *text;
    if (!pk_cov_has_page(writer, file)) return true;
    if (!pk_cov_worker_text(worker, file, &text)) return false;
    if (!text) return true;
    if (writer->out) return walk_page(walk, file, text);

    struct pk_output page;
    struct pk_buffer name = {0};
    bool ok =
        pk_cov_open_page(&page, &name, writer, pk_str_of(file->path), walk->renderer->extension, worker->err);
    worker->out = &page.buf;
    if (ok) ok = walk_page(walk, file, text);
    if (ok) ok = pk_output_commit(&page, worker->err);
    worker->out = NULL;
    pk_output_discard(&page);
    pk_buffer_deinit(&name);
    return ok;
}

static bool run_step(struct pk_cov_worker *worker, size_t step) {
    struct pages *pages = worker->context;
    if (pages->namesakes && pages->namesakes[step].has_earlier) return true;
    struct remembered remembered = {0};
    struct walk walk = {pages->renderer, worker, &remembered};
    worker->context = pages->context;
    bool ok;
    do {
        ok = write_page(&walk, pk_cov_file_at(worker->writer->cov, step));
        step = pages->namesakes ? pages->namesakes[step].next : 0;
    } while (ok && step);
    worker->context = pages;
    pk_map_deinit(&remembered.by_regions);
    pk_buffer_deinit(&remembered.text);
    return ok;
}

/* This and the next fail only when memory is out. */
static bool find_namesakes(const pk_cov *cov, struct namesake *namesakes) {
    struct pk_interner names = {0};
    struct pk_buffer name = {0};
    size_t n = pk_cov_file_count(cov), *latest = calloc(n + 1, sizeof *latest); // by name: a file, plus one
    bool ok = latest != NULL;
    for (size_t i = 0; ok && i < n; i++) {
        name.size = 0;
        pk_cov_put_page_name(&name, pk_str_of(pk_cov_file_at(cov, i)->path), "");
        uint32_t number = name.failure ? PK_NO_ID : pk_intern(&names, pk_buffer_str(&name));
        ok = number != PK_NO_ID;
        if (!ok) break;
        namesakes[i].has_earlier = latest[number] != 0;
        if (latest[number]) namesakes[latest[number] - 1].next = i;
        latest[number] = i + 1;
    }
    free(latest);
    pk_buffer_deinit(&name);
    pk_interner_deinit(&names);
    return ok;
}

/* A large page that started last would leave the other threads idle. */
static bool order_largest_first(const pk_cov *cov, struct pk_keyed *order) {
    size_t n = pk_cov_file_count(cov);
    for (size_t i = 0; i < n; i++) {
        const struct pk_cov_file *file = pk_cov_file_at(cov, i);
        uint64_t n_lines =
            file->summary.of[PK_COV_LINES].count + (uint64_t)file->n_functions * LINES_PER_FUNCTION;
        order[i] = (struct pk_keyed){~n_lines, i};
    }
    return pk_sort_keyed(order, n);
}

bool pk_cov_write_pages(const struct pk_cov_writer *writer, const struct pk_cov_renderer *renderer,
                        void *context, struct pk_error *err) {
    size_t n = pk_cov_file_count(writer->cov);
    struct pages pages = {renderer, context, NULL};
    if (writer->out || n == 0) return pk_cov_write_steps(writer, n, run_step, &pages, err);
    pages.namesakes = calloc(n, sizeof *pages.namesakes);
    struct pk_keyed *order = calloc(n, sizeof *order);
    bool ok = pages.namesakes && order;
    if (ok) ok = find_namesakes(writer->cov, pages.namesakes) && order_largest_first(writer->cov, order);
    ok = ok ? pk_cov_write_steps_by(writer, order, n, run_step, &pages, err) : pk_fail_nomem(err);
    free(pages.namesakes);
    free(order);
    return ok;
}

bool pk_cov_has_region_markers(const struct pk_cov_line *line) {
    for (size_t i = 0; i + 1 < line->n_segments; i++) {
        const struct pk_cov_segment *segment = &line->segments[i];
        if (segment->is_region_entry && segment->has_count && segment->count != line->count) return true;
    }
    return false;
}

struct pk_cov_count_text pk_cov_count_text(uint64_t count) {
    uint8_t digits[PK_MAX_DECIMAL_BYTES] = {0};
    size_t n_digits = (size_t)(pk_format_decimal(digits, count) - digits);
    struct pk_cov_count_text result = {0};
    size_t n_whole = (n_digits - 1) % 3 + 1;
    for (size_t i = 0; i < PK_MIN(n_digits, 3); i++) {
        if (i == n_whole) result.text[result.len++] = '.';
        result.text[result.len++] = (char)digits[i];
    }
    if (n_digits > 3) result.text[result.len++] = "kMGTPE"[(n_digits - 4) / 3];
    return result;
}
