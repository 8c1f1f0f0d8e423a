/* From an address to its inline stack: three binary searches (the unit, its innermost scope, its line), then
 * a climb through the scope's callers. */
#include "binary/dwarf_unit.h"

enum {
    AT_GNU_DISCRIMINATOR = 0x2136
};

struct indexer {
    struct pk_dwarf *dwarf;
    struct pk_unit *unit;
    pk_span_vec claims;         /* parents come before their children, which therefore win */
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
    bool ok = pk_vec_push(&indexer->unit->scopes, (struct pk_scope){.entry = *entry, .caller = caller});
    for (size_t i = 0; ok && i < dwarf->ranges.count; i++) {
        struct pk_address_range range = dwarf->ranges.items[i];
        ok = pk_vec_push(&indexer->claims, (struct pk_span){range.start, range.end, *scope});
    }
    return ok || pk_fail_nomem(err);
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
    return !walk.failed;
}

static bool index_scopes(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    if (unit->has_scopes) return true;
    struct indexer indexer = {.dwarf = dwarf, .unit = unit};
    unit->scopes.count = 0;
    unit->has_scopes =
        collect_scopes(&indexer, err) &&
        (pk_span_map_build(&unit->innermost_scopes, &indexer.claims, &dwarf->arena) || pk_fail_nomem(err));
    pk_vec_deinit(&indexer.claims);
    pk_vec_deinit(&indexer.enclosing);
    return unit->has_scopes;
}

static void describe_scope(const struct pk_libdw *libdw, struct pk_scope *scope) {
    scope->is_described = true;
    scope->function = pk_entry_declaration(libdw, &scope->entry);
    if (scope->caller == PK_NO_OWNER) return;
    scope->call_file = (uint32_t)pk_entry_number(libdw, &scope->entry, DW_AT_call_file);
    scope->call_line = (uint32_t)pk_entry_number(libdw, &scope->entry, DW_AT_call_line);
    scope->call_column = (uint32_t)pk_entry_number(libdw, &scope->entry, DW_AT_call_column);
    scope->call_discriminator = (uint32_t)pk_entry_number(libdw, &scope->entry, AT_GNU_DISCRIMINATOR);
}

/* False when memory is out. */
static bool push_frames(struct pk_dwarf *dwarf, struct pk_unit *unit, uint64_t address, uint64_t *end) {
    uint32_t index = pk_span_map_find(&unit->innermost_scopes, address, end);
    const struct pk_line_row *row = pk_line_table_find(&unit->lines, address, end);
    struct pk_dwarf_frame frame = {.function = {PK_STR(""), PK_STR(""), 0}, .file = PK_STR("")};
    if (row) {
        frame.file = pk_line_table_file(&unit->lines, row->file);
        frame.line = row->line;
        frame.column = row->column;
        frame.discriminator = row->discriminator;
    }
    if (index == PK_NO_OWNER) return !row || pk_vec_push(&dwarf->frames, frame);
    while (index != PK_NO_OWNER) {
        struct pk_scope *scope = &unit->scopes.items[index];
        if (!scope->is_described) describe_scope(&dwarf->libdw, scope);
        frame.function = scope->function;
        if (!pk_vec_push(&dwarf->frames, frame)) return false;
        frame.file = pk_line_table_file(&unit->lines, scope->call_file);
        frame.line = scope->call_line;
        frame.column = scope->call_column;
        frame.discriminator = scope->call_discriminator;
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
    if (!index_scopes(dwarf, unit, err) || !pk_unit_read_lines(dwarf, unit, err)) return false;
    dwarf->frames.count = 0;
    if (!push_frames(dwarf, unit, address, &stack->end)) return pk_fail_nomem(err);
    stack->frames = dwarf->frames.items;
    stack->depth = dwarf->frames.count;
    return true;
}
