/* The entries of a unit: walking them, and what they say of a function. */
#include "binary/dwarf_unit.h"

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

bool pk_entry_ranges(struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                     struct pk_error *err) {
    const struct pk_libdw *libdw = &dwarf->libdw;
    dwarf->ranges.count = 0;
    Dwarf_Addr base = 0, start, end;
    if (!libdw->dwarf_hasattr(entry, DW_AT_ranges))
        return !libdw->dwarf_hasattr(entry, DW_AT_high_pc) ||
               (libdw->dwarf_lowpc(entry, &start) == 0 && libdw->dwarf_highpc(entry, &end) == 0
                    ? add_range(dwarf, start, end, err)
                    : pk_fail_libdw(libdw, unit ? unit->image : &dwarf->image, entry, err));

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

struct pk_dwarf_declaration pk_entry_declaration(const struct pk_libdw *libdw, Dwarf_Die *entry) {
    Dwarf_Attribute found;
    struct pk_dwarf_declaration function;
    function.name = pk_libdw_string(libdw, libdw->dwarf_attr_integrate(entry, DW_AT_name, &found));
    function.first_line =
        (uint32_t)pk_libdw_number(libdw, libdw->dwarf_attr_integrate(entry, DW_AT_decl_line, &found));
    bool has_linkage_name = libdw->dwarf_attr_integrate(entry, DW_AT_linkage_name, &found) ||
                            libdw->dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &found);
    function.linkage_name = has_linkage_name ? pk_libdw_string(libdw, &found) : function.name;
    return function;
}
