/* From an address to its inline stack: three binary searches (the unit, its innermost scope, its line), then
 * a climb through the scope's callers. And all frames at once, by one sweep over each unit's scopes and
 * rows. */
#include "program/dwarf/unit.h"

struct indexer {
    struct pk_dwarf *dwarf;
    struct pk_unit *unit;
    pk_owned_span_vec claims;   /* parents come before their children, which therefore win */
    PK_VEC(uint32_t) enclosing; /* by depth: the scope that the entry there is, or is in */
};

/* Sets `*scope` to the new scope, or to PK_NO_OWNER if the entry has no code. */
static bool add_scope(struct indexer *indexer, Dwarf_Die *entry, uint32_t caller, uint32_t *scope,
                      struct pk_error *err) {
    struct pk_dwarf *dwarf = indexer->dwarf;
    if (!pk_entry_ranges(dwarf, indexer->unit, entry, err)) return false;
    *scope = PK_NO_OWNER;
    // An inlined call with no range of its own can still be the caller of one that has some.
    if (dwarf->ranges.count == 0 && caller == PK_NO_OWNER) return true;
    *scope = (uint32_t)indexer->unit->scopes.count;
    if (!pk_vec_push(&indexer->unit->scopes, (struct pk_scope){.entry = *entry, .caller = caller}))
        return pk_fail_nomem(err);
    for (size_t i = 0; i < dwarf->ranges.count; i++) {
        struct pk_address_range range = dwarf->ranges.items[i];
        if (!pk_vec_push(&indexer->claims, (struct pk_owned_span){range.start, range.end, *scope}))
            return pk_fail_nomem(err);
    }
    return true;
}

static bool collect_scopes(struct indexer *indexer, struct pk_error *err) {
    struct pk_walk walk = pk_walk_unit(indexer->dwarf, indexer->unit, err);
    if (!pk_vec_push(&indexer->enclosing, PK_NO_OWNER)) return pk_fail_nomem(err);
    while (pk_walk_next(&walk)) {
        uint32_t scope = indexer->enclosing.items[walk.depth - 1];
        bool is_function = walk.tag == DW_TAG_subprogram;
        // What was inlined into a discarded function has ranges near 0, which may reach into real code.
        bool is_call = walk.tag == DW_TAG_inlined_subroutine && scope != PK_NO_OWNER;
        if ((is_function || is_call) &&
            !add_scope(indexer, &walk.entry, is_call ? scope : PK_NO_OWNER, &scope, err))
            return false;
        indexer->enclosing.count = walk.depth;
        if (!pk_vec_push(&indexer->enclosing, scope)) return pk_fail_nomem(err);
    }
    if (walk.failed) return false;
    if (!pk_span_map_build(&indexer->unit->innermost_scopes, &indexer->claims, &indexer->dwarf->arena))
        return pk_fail_nomem(err);
    return true;
}

static bool index_scopes(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    if (unit->has_scopes) return true;
    struct indexer indexer = {.dwarf = dwarf, .unit = unit};
    unit->scopes.count = 0;
    unit->has_scopes = collect_scopes(&indexer, err);
    pk_vec_deinit(&indexer.claims);
    pk_vec_deinit(&indexer.enclosing);
    return unit->has_scopes;
}

static const struct pk_scope *described_scope(struct pk_unit *unit, size_t index) {
    struct pk_scope *scope = &unit->scopes.items[index];
    if (!scope->is_described)
        scope->function = pk_entry_declaration(unit->image, &scope->entry, &scope->call);
    scope->is_described = true;
    return scope;
}

static void move_to_row(struct pk_dwarf_frame *frame, const struct pk_unit *unit,
                        const struct pk_line_row *row) {
    frame->file = pk_line_table_file(&unit->lines, row->file);
    frame->line = row->line;
    frame->column = row->column;
    frame->discriminator = row->discriminator;
}

static void move_to_call(struct pk_dwarf_frame *frame, const struct pk_unit *unit,
                         const struct pk_inlined_call *call) {
    frame->file = pk_line_table_file(&unit->lines, call->file);
    frame->line = call->line;
    frame->column = call->column;
    frame->discriminator = call->discriminator;
}

/* ---- One address ---- */

/* False when memory is out. */
static bool push_frames(struct pk_dwarf *dwarf, struct pk_unit *unit, uint64_t address, uint64_t *end) {
    uint32_t index = pk_span_map_find(&unit->innermost_scopes, address, end);
    const struct pk_line_row *row = pk_line_table_find(&unit->lines, address, end);
    struct pk_dwarf_frame frame = {.function = {PK_STR(""), PK_STR(""), 0}, .file = PK_STR("")};
    if (row) move_to_row(&frame, unit, row);
    if (index == PK_NO_OWNER) return !row || pk_vec_push(&dwarf->frames, frame);
    while (index != PK_NO_OWNER) {
        const struct pk_scope *scope = described_scope(unit, index);
        frame.function = scope->function;
        if (!pk_vec_push(&dwarf->frames, frame)) return false;
        move_to_call(&frame, unit, &scope->call);
        index = scope->caller;
    }
    return true;
}

bool pk_dwarf_symbolize(struct pk_dwarf *dwarf, uint64_t address, struct pk_inline_stack *stack,
                        struct pk_error *err) {
    *stack = (struct pk_inline_stack){.end = UINT64_MAX};
    uint32_t index = pk_span_map_find(&dwarf->unit_by_address, address, &stack->end);
    if (index == PK_NO_OWNER) return true;
    struct pk_unit *unit = &dwarf->units.items[index];
    if (!index_scopes(dwarf, unit, err)) return false;
    if (!pk_unit_read_lines(dwarf, unit, err)) return false;
    dwarf->frames.count = 0;
    if (!push_frames(dwarf, unit, address, &stack->end)) return pk_fail_nomem(err);
    stack->frames = dwarf->frames.items;
    stack->depth = dwarf->frames.count;
    return true;
}

bool pk_dwarf_visit_statements(struct pk_dwarf *dwarf, uint64_t start, uint64_t end,
                               pk_dwarf_statement_fn *visit, void *context, struct pk_error *err) {
    uint32_t index = pk_span_map_find(&dwarf->unit_by_address, start, &end);
    if (index == PK_NO_OWNER) return true;
    struct pk_unit *unit = &dwarf->units.items[index];
    if (!pk_unit_read_lines(dwarf, unit, err)) return false;
    const struct pk_line_row *row = pk_line_table_seek(&unit->lines, start, &end);
    if (!row) return true;
    const struct pk_line_row *first = unit->lines.rows.items, *last = first + unit->lines.rows.count - 1;
    while (row > first && row[-1].address == start) row--;
    for (; row < last && row->address < end; row++) {
        struct pk_dwarf_frame place = {0};
        move_to_row(&place, unit, row);
        if (row->starts_statement && !visit(context, row->address, &place)) return pk_fail_nomem(err);
    }
    return true;
}

/* ---- All frames. What does not take an error returns false when memory is out. ---- */

struct sweep {
    const struct pk_frame_visitor *visitor;
    struct pk_unit *unit;
    uint64_t *tags; /* by scope */
};

static bool visit_calls(const struct sweep *s) {
    const struct pk_scope *scopes = s->unit->scopes.items;
    for (size_t i = 0; i < s->unit->scopes.count; i++) {
        uint32_t caller = scopes[i].caller;
        if (caller == PK_NO_OWNER || !s->tags[caller]) continue;
        struct pk_dwarf_frame frame = {.function = scopes[caller].function};
        move_to_call(&frame, s->unit, &scopes[i].call);
        if (!s->visitor->visit(s->visitor->context, s->tags[caller], &frame, false)) return false;
    }
    return true;
}

/* `starts_function` tells whether the span is the first of a function's own code. */
static bool visit_rows(const struct sweep *s, struct pk_owned_span span, bool starts_function) {
    struct pk_dwarf_frame frame = {.function = s->unit->scopes.items[span.owner].function};
    for (uint64_t address = span.start, end; address < span.end; address = end) {
        end = span.end;
        const struct pk_line_row *row = pk_line_table_seek(&s->unit->lines, address, &end);
        for (; row && row->address < end; row++) {
            if (row[1].address <= row->address) continue;
            bool is_prologue = starts_function && row->address == span.start && !row->ends_prologue;
            move_to_row(&frame, s->unit, row);
            if (!s->visitor->visit(s->visitor->context, s->tags[span.owner], &frame, is_prologue))
                return false;
        }
    }
    return true;
}

static bool visit_spans(const struct sweep *s) {
    const struct pk_span_map *map = &s->unit->innermost_scopes;
    bool *has_begun = calloc(s->unit->scopes.count + 1, sizeof *has_begun);
    bool ok = has_begun != NULL;
    for (size_t i = 0; ok && i < map->count; i++) {
        const struct pk_owned_span *span = &map->spans[i];
        bool is_own_code = s->unit->scopes.items[span->owner].caller == PK_NO_OWNER;
        ok = !s->tags[span->owner] || visit_rows(s, *span, is_own_code && !has_begun[span->owner]);
        has_begun[span->owner] = true;
    }
    free(has_begun);
    return ok;
}

static bool sweep_unit(struct pk_dwarf *dwarf, struct sweep *s, struct pk_error *err) {
    if (!index_scopes(dwarf, s->unit, err)) return false;
    s->tags = calloc(s->unit->scopes.count + 1, sizeof *s->tags);
    if (!s->tags) return pk_fail_nomem(err);
    bool is_wanted = false;
    for (size_t i = 0; i < s->unit->scopes.count; i++) {
        if (!s->visitor->choose(s->visitor->context, &described_scope(s->unit, i)->function, &s->tags[i]))
            return pk_fail_nomem(err);
        is_wanted |= s->tags[i] != 0;
    }
    if (!is_wanted) return true;
    if (!pk_unit_read_lines(dwarf, s->unit, err)) return false;
    if (!visit_calls(s)) return pk_fail_nomem(err);
    if (!visit_spans(s)) return pk_fail_nomem(err);
    return true;
}

/* Only one unit's scopes and rows are in memory at a time. */
static void forget_unit(struct pk_unit *unit) {
    pk_vec_deinit(&unit->scopes);
    pk_line_table_deinit(&unit->lines);
    unit->lines = (struct pk_line_table){0};
    unit->has_scopes = false;
}

static bool visit_unit(struct pk_dwarf *dwarf, struct pk_unit *unit, const struct pk_frame_visitor *visitor,
                       struct pk_error *err) {
    if (unit->was_visited) return true;
    unit->was_visited = true;
    struct sweep s = {visitor, unit, NULL};
    bool ok = sweep_unit(dwarf, &s, err);
    free(s.tags);
    forget_unit(unit);
    return ok;
}

bool pk_dwarf_awaits_visit(const struct pk_dwarf *dwarf, uint64_t address) {
    const struct pk_unit *unit = pk_dwarf_unit_at(dwarf, address);
    return unit && !unit->was_visited;
}

bool pk_dwarf_visit_frames_near(struct pk_dwarf *dwarf, uint64_t address,
                                const struct pk_frame_visitor *visitor, struct pk_error *err) {
    struct pk_unit *unit = pk_dwarf_unit_at(dwarf, address);
    return unit ? visit_unit(dwarf, unit, visitor, err) : true;
}

bool pk_dwarf_visit_frames(struct pk_dwarf *dwarf, const struct pk_frame_visitor *visitor,
                           struct pk_error *err) {
    for (size_t i = 0; i < dwarf->units.count; i++)
        if (!visit_unit(dwarf, &dwarf->units.items[i], visitor, err)) return false;
    return true;
}
