/* The entries of a unit: walking them, and what they say of a function. */
#include "program/dwarf_unit.h"

struct pk_walk pk_walk_unit(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    bool ok = pk_unit_open_tree(dwarf, unit, err);
    return (struct pk_walk){
        .libdw = &dwarf->libdw, .image = unit->image, .entry = unit->tree, .failed = !ok, .err = err};
}

static bool fail_walk(struct pk_walk *walk) {
    walk->failed = true;
    return pk_fail_libdw(walk->libdw, walk->image, &walk->entry, walk->err);
}

static bool arrive(struct pk_walk *walk, Dwarf_Die entry) {
    walk->entry = entry;
    walk->tag = walk->libdw->dwarf_tag(&walk->entry);
    return walk->tag != DW_TAG_invalid || fail_walk(walk);
}

/* A zero byte ends each list of children. Going on from it, instead of asking libdw for the parent's sibling,
 * which would decode the children again, keeps the walk linear however deep the inlining is. */
static bool leave_children(struct pk_walk *walk, uint8_t *next) {
    struct pk_str info = walk->image->sections[PK_DEBUG_INFO];
    for (; next && next < (const uint8_t *)info.ptr + info.len; next++) {
        if (*next) return arrive(walk, (Dwarf_Die){.addr = next, .cu = walk->entry.cu});
        if (--walk->depth == 0) break;
    }
    return false;
}

bool pk_walk_next(struct pk_walk *walk) {
    if (walk->failed) return false;
    Dwarf_Die next;
    int status = walk->libdw->dwarf_child(&walk->entry, &next);
    if (status == 0) walk->depth++;
    if (status > 0) {
        if (walk->depth == 0) return false;
        status = walk->libdw->dwarf_siblingof(&walk->entry, &next);
    }
    if (status < 0) return fail_walk(walk);
    return status == 0 ? arrive(walk, next) : leave_children(walk, next.addr);
}

/* Where a range list of a version 5 split unit starts. Its index is into a table after the header. */
static bool find_split_range_list(const struct pk_dwarf *dwarf, const struct pk_unit *unit,
                                  Dwarf_Attribute *ranges, uint64_t *offset, struct pk_error *err) {
    *offset = pk_libdw_number(&dwarf->libdw, ranges);
    if (ranges->form != DW_FORM_rnglistx) return true;
    size_t header_size = unit->offset_size == 8 ? 20 : 12;
    struct pk_cursor c =
        pk_dwarf_cursor(dwarf, unit->image->sections[PK_DEBUG_RNGLISTS], ".debug_rnglists.dwo", err);
    pk_cursor_take(&c, header_size, 1, "the header");
    pk_cursor_take(&c, *offset, unit->offset_size, "the table of lists");
    *offset = header_size + pk_dwarf_word(&c, unit->offset_size, "the table of lists");
    return !c.failed || pk_fail_in(err, unit->image->path);
}

static bool add_range(struct pk_dwarf *dwarf, uint64_t start, uint64_t end, struct pk_error *err) {
    return !pk_dwarf_is_code(dwarf, start, end) ||
           pk_vec_push(&dwarf->ranges, (struct pk_address_range){start, end}) || pk_fail_nomem(err);
}

/* The end is an address, or from version 4 a size. */
static bool read_bounds(const struct pk_libdw *libdw, Dwarf_Attribute *low, Dwarf_Attribute *high,
                        Dwarf_Addr *start, Dwarf_Addr *end) {
    if (libdw->dwarf_formaddr(low, start) != 0) return false;
    if (libdw->dwarf_formaddr(high, end) == 0) return true;
    if (libdw->dwarf_formudata(high, end) != 0) return false;
    *end += *start;
    return true;
}

bool pk_entry_ranges(struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                     struct pk_error *err) {
    const struct pk_libdw *libdw = &dwarf->libdw;
    dwarf->ranges.count = 0;
    Dwarf_Addr base = 0, start, end;
    if (!libdw->dwarf_hasattr(entry, DW_AT_ranges)) {
        if (!libdw->dwarf_hasattr(entry, DW_AT_high_pc)) return true;
        Dwarf_Attribute low, high;
        return libdw->dwarf_attr(entry, DW_AT_low_pc, &low) &&
                       libdw->dwarf_attr(entry, DW_AT_high_pc, &high) &&
                       read_bounds(libdw, &low, &high, &start, &end)
                   ? add_range(dwarf, start, end, err)
                   : pk_fail_libdw(libdw, unit ? unit->image : &dwarf->image, entry, err);
    }

    // A split unit's ranges are relative to its skeleton's address, of which libdw knows nothing. Version 5
    // lists are entered as if resumed, with that base. In version 4 every range is relative, so it is added.
    bool is_split = unit && unit->image->is_split;
    uint64_t first = 0;
    if (is_split && unit->version >= 5) {
        Dwarf_Attribute ranges;
        if (!libdw->dwarf_attr(entry, DW_AT_ranges, &ranges))
            return pk_fail_libdw(libdw, unit->image, entry, err);
        if (!find_split_range_list(dwarf, unit, &ranges, &first, err)) return false;
        base = unit->base_address;
    }
    ptrdiff_t next = (ptrdiff_t)first;
    while ((next = libdw->dwarf_ranges(entry, next, &base, &start, &end)) > 0) {
        uint64_t shift = is_split && unit->version < 5 && base == 0 ? unit->base_address : 0;
        if (!add_range(dwarf, start + shift, end + shift, err)) return false;
    }
    return next == 0 || pk_fail_libdw(libdw, unit ? unit->image : &dwarf->image, entry, err);
}

/* ---- Declarations and calls ---- */

enum {
    AT_GNU_DISCRIMINATOR = 0x2136,
    MAX_ORIGINS = 16, /* damaged entries may refer to each other for ever */
};

/* libdw decodes all that comes before an attribute to find it, so they are gathered in one pass. An attribute
 * that was not seen has the code 0. */
struct gathering {
    const struct pk_libdw *libdw;
    Dwarf_Attribute name, linkage_name, first_line, origin;
    struct pk_inlined_call *call; /* or NULL */
};

static void keep_first(Dwarf_Attribute *kept, const Dwarf_Attribute *attribute) {
    if (!kept->code) *kept = *attribute;
}

static int gather(Dwarf_Attribute *attribute, void *context) {
    struct gathering *g = context;
    uint32_t *number = NULL;
    switch (attribute->code) {
    case DW_AT_name: keep_first(&g->name, attribute); break;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name: keep_first(&g->linkage_name, attribute); break;
    case DW_AT_decl_line: keep_first(&g->first_line, attribute); break;
    case DW_AT_abstract_origin: g->origin = *attribute; break;
    case DW_AT_specification: keep_first(&g->origin, attribute); break;
    case DW_AT_call_file: number = g->call ? &g->call->file : NULL; break;
    case DW_AT_call_line: number = g->call ? &g->call->line : NULL; break;
    case DW_AT_call_column: number = g->call ? &g->call->column : NULL; break;
    case AT_GNU_DISCRIMINATOR: number = g->call ? &g->call->discriminator : NULL; break;
    default: break;
    }
    if (number) *number = (uint32_t)pk_libdw_number(g->libdw, attribute);
    return DWARF_CB_OK;
}

static Dwarf_Attribute *if_seen(Dwarf_Attribute *attribute) {
    return attribute->code ? attribute : NULL;
}

struct pk_dwarf_declaration pk_entry_declaration(const struct pk_libdw *libdw, Dwarf_Die *entry,
                                                 struct pk_inlined_call *call) {
    struct gathering g = {.libdw = libdw, .call = call};
    Dwarf_Die origin;
    for (int n_origins = 0; entry && n_origins <= MAX_ORIGINS; n_origins++) {
        libdw->dwarf_getattrs(entry, gather, &g, 0);
        bool is_whole = g.name.code && g.linkage_name.code && g.first_line.code;
        entry = g.origin.code && !is_whole ? libdw->dwarf_formref_die(&g.origin, &origin) : NULL;
        g.origin.code = 0;
        g.call = NULL;
    }
    struct pk_dwarf_declaration function = {.name = pk_libdw_string(libdw, if_seen(&g.name)),
                                            .first_line =
                                                (uint32_t)pk_libdw_number(libdw, if_seen(&g.first_line))};
    function.linkage_name = g.linkage_name.code ? pk_libdw_string(libdw, &g.linkage_name) : function.name;
    return function;
}
