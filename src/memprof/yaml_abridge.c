#include "memprof/yaml_abridge.h"

#include "base/lines.h"
#include "base/parallel.h"

#define ITEM_LEAD "      - "
#define VALUE_LEAD "          "

enum {
    MIN_PIECE_BYTES = 256 << 10
};

struct scanner {
    struct pk_abridged_piece piece;
    struct pk_interner frame_lines; /* numbered like the piece's frames; a lookup is quicker than parsing */
    struct pk_lines lines;
    struct pk_str line; /* the current one; NULL at the end */
    const char *line_start;
    bool is_out_of_memory;
};

static void advance(struct scanner *s) {
    s->line_start = s->lines.rest.ptr;
    if (!pk_lines_next(&s->lines, &s->line)) s->line = (struct pk_str){0};
}

static bool take_line(struct scanner *s, struct pk_str expected) {
    if (!pk_str_equal(s->line, expected)) return false;
    advance(s);
    return true;
}

/* Takes `label`, a number and a comma off the front of the line. */
static bool take_number(struct pk_str *line, struct pk_str label, unsigned radix, uint64_t *number) {
    struct pk_str digits;
    if (!pk_str_starts_with(*line, label)) return false;
    if (!pk_str_cut(pk_str_slice(*line, label.len, line->len), ',', &digits, line)) return false;
    return pk_str_to_u64(digits, radix, number);
}

/* Takes a frame only in the form in which it is printed. */
static bool read_frame_line(struct pk_str line, struct pk_heap_frame *frame) {
    uint64_t line_offset, column;
    if (!take_number(&line, PK_STR(VALUE_LEAD "- { Function: 0x"), 16, &frame->guid)) return false;
    if (!take_number(&line, PK_STR(" LineOffset: "), 0, &line_offset)) return false;
    if (!take_number(&line, PK_STR(" Column: "), 0, &column)) return false;
    if (line_offset > UINT32_MAX || column > UINT32_MAX) return false;
    frame->line_offset = (uint32_t)line_offset;
    frame->column = (uint32_t)column;
    frame->is_inlined = pk_str_equal(line, PK_STR(" IsInlineFrame: true }"));
    return frame->is_inlined || pk_str_equal(line, PK_STR(" IsInlineFrame: false }"));
}

static bool take_frame(struct scanner *s) {
    if (!pk_str_starts_with(s->line, PK_STR(VALUE_LEAD "- "))) return false;
    uint32_t index = pk_interner_find(&s->frame_lines, s->line);
    if (index == PK_NO_ID) {
        struct pk_printed_frame new = {.number = PK_NO_ID};
        if (!read_frame_line(s->line, &new.frame)) return false;
        index = pk_intern(&s->frame_lines, s->line);
        if (index == PK_NO_ID || !pk_vec_push(&s->piece.frames, new)) s->is_out_of_memory = true;
    }
    if (!pk_vec_push(&s->piece.uses, index)) s->is_out_of_memory = true;
    advance(s);
    return true;
}

/* Takes statistics only in the order in which they are printed, so none can come twice. */
static bool take_statistic(struct scanner *s, struct pk_heap_stats *stats, uint32_t *fields) {
    struct pk_str name, digits;
    if (!pk_str_starts_with(s->line, PK_STR(VALUE_LEAD))) return false;
    if (!pk_str_cut(pk_str_slice(s->line, strlen(VALUE_LEAD), s->line.len), ':', &name, &digits))
        return false;
    unsigned field = *fields ? 32 - (unsigned)__builtin_clz(*fields) : 0;
    while (field < PK_HEAP_FIELDS && !pk_str_equal(name, pk_str_of(pk_heap_fields[field].name))) field++;
    if (field == PK_HEAP_FIELDS || !pk_str_starts_with(digits, PK_STR(" "))) return false;
    while (pk_str_starts_with(digits, PK_STR(" "))) digits = pk_str_slice(digits, 1, digits.len);
    uint64_t value;
    if (!pk_str_to_u64(digits, 0, &value)) return false;
    if (pk_heap_fields[field].size < 8 && value > UINT32_MAX) return false;
    pk_heap_set(stats, field, value);
    *fields |= 1u << field;
    advance(s);
    return true;
}

/* Whether the current line is sure to add nothing to the item before it. */
static bool ends_item(const struct scanner *s) {
    size_t indent = 0;
    while (indent < s->line.len && s->line.ptr[indent] == ' ') indent++;
    if (indent == s->line.len) return !s->line.ptr;
    char first = s->line.ptr[indent];
    return indent <= strlen(ITEM_LEAD) - strlen("- ") &&
           (first == '-' || first == '.' || (first >= 'A' && first <= 'Z'));
}

/* It may move past lines even if it fails. */
static bool take_item(struct scanner *s, struct pk_printed_item *item, uint32_t *fields) {
    bool is_allocation = take_line(s, PK_STR(ITEM_LEAD "Callstack:"));
    if (!is_allocation && !take_line(s, PK_STR(ITEM_LEAD "Frames:"))) return false;
    while (take_frame(s)) item->depth++;
    if (item->depth == 0 || item->depth > PK_HEAP_MAX_DEPTH) return false;
    if (is_allocation) {
        if (!take_line(s, PK_STR("        MemInfoBlock:"))) return false;
        while (take_statistic(s, &item->stats, fields)) continue;
        if (*fields == 0) return false;
    }
    return ends_item(s);
}

static bool continues_last_run(const struct pk_abridged_piece *piece, uint32_t fields) {
    if (!piece->runs.items || piece->runs.count == 0) return false;
    const struct pk_printed_run *last = &piece->runs.items[piece->runs.count - 1];
    return last->line + 1 == piece->n_lines && (last->fields == 0) == (fields == 0);
}

/* False when memory is out. */
static bool keep_item(struct pk_abridged_piece *piece, const struct pk_printed_item *item, uint32_t fields) {
    if (!continues_last_run(piece, fields)) {
        pk_put_text(&piece->text, ITEM_LEAD PK_ITEMS_STAND_IN "\n");
        struct pk_printed_run new = {.line = piece->n_lines++, .first_item = piece->items.count};
        if (!pk_vec_push(&piece->runs, new)) return false;
    }
    struct pk_printed_run *run = &piece->runs.items[piece->runs.count - 1];
    run->fields |= fields;
    run->n_items++;
    return pk_vec_push(&piece->items, *item);
}

static void abridge_piece(void *context, size_t step, unsigned worker) {
    (void)worker;
    struct pk_abridged_piece *result = (struct pk_abridged_piece *)context + step;
    struct scanner s = {.lines.rest = result->source};
    for (advance(&s); s.line.ptr && !s.is_out_of_memory;) {
        const char *start = s.line_start;
        uint64_t first_line = s.lines.number;
        struct pk_printed_item item = {.first_frame = s.piece.uses.count};
        uint32_t fields = 0;
        if (take_item(&s, &item, &fields)) {
            if (!keep_item(&s.piece, &item, fields)) s.is_out_of_memory = true;
            continue;
        }
        if (s.line_start == start) advance(&s);
        pk_put(&s.piece.text, start, (size_t)(s.line_start - start));
        s.piece.n_lines += s.lines.number - first_line + !s.line.ptr;
    }
    pk_interner_deinit(&s.frame_lines);
    *result = s.piece;
    result->ok = !s.is_out_of_memory && !s.piece.text.failure;
}

/* The first start of an item after `from`, or the end. */
static size_t next_item_start(struct pk_str text, size_t from) {
    struct pk_str rest = pk_str_slice(text, from, text.len), line;
    while (pk_str_cut(rest, '\n', &line, &rest))
        if (pk_str_starts_with(rest, PK_STR(ITEM_LEAD))) return text.len - rest.len;
    return text.len;
}

bool pk_yaml_abridge(struct pk_abridged_yaml *abridged, struct pk_str text, unsigned n_threads) {
    unsigned n = pk_thread_count(n_threads, text.len / MIN_PIECE_BYTES);
    abridged->pieces = calloc(n, sizeof *abridged->pieces);
    if (!abridged->pieces) return false;
    abridged->n_pieces = n;
    for (size_t i = 0, start = 0; i < n; i++) {
        size_t end = i + 1 < n ? next_item_start(text, PK_MAX(start, text.len / n * (i + 1))) : text.len;
        abridged->pieces[i].source = pk_str_slice(text, start, end);
        start = end;
    }
    pk_parallel_for(n, n, abridge_piece, abridged->pieces);
    size_t n_lines = 0;
    for (size_t p = 0; p < n; p++) {
        struct pk_abridged_piece *piece = &abridged->pieces[p];
        if (!piece->ok) return false;
        for (size_t i = 0; i < piece->runs.count; i++) piece->runs.items[i].line += n_lines;
        n_lines += piece->n_lines;
        abridged->n_runs += piece->runs.count;
        pk_put_str(&abridged->text, pk_buffer_str(&piece->text));
        pk_buffer_deinit(&piece->text);
    }
    return !abridged->text.failure;
}

void pk_abridged_yaml_deinit(struct pk_abridged_yaml *abridged) {
    for (size_t i = 0; i < abridged->n_pieces; i++) {
        struct pk_abridged_piece *piece = &abridged->pieces[i];
        pk_vec_deinit(&piece->runs);
        pk_vec_deinit(&piece->items);
        pk_vec_deinit(&piece->uses);
        pk_vec_deinit(&piece->frames);
        pk_buffer_deinit(&piece->text);
    }
    free(abridged->pieces);
    pk_buffer_deinit(&abridged->text);
    *abridged = (struct pk_abridged_yaml){0};
}
