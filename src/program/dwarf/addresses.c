/* The addresses of entries: where code starts and ends, and where a static variable is. */
#include "program/dwarf/offset_form.h"
#include "program/dwarf/unit.h"

static bool is_root(const struct pk_unit *unit, const Dwarf_Die *entry) {
    return entry->addr == unit->root.addr;
}

static const struct pk_dwarf_image *image_of(const struct pk_dwarf *dwarf, const struct pk_unit *unit,
                                             const Dwarf_Die *entry) {
    return is_root(unit, entry) ? &dwarf->image : unit->image;
}

/* An expression that gives an address, or that address's index in .debug_addr. With -mllvm
 * -minimize-addr-in-v5=Expressions, clang then adds a constant. */
static bool evaluate(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Attribute *attribute,
                     uint64_t *address) {
    Dwarf_Block block;
    if (dwarf->libdw.dwarf_formblock(attribute, &block) != 0) return false;
    struct pk_error unused;
    struct pk_str expression = {(const char *)block.data, block.length};
    struct pk_cursor c = pk_dwarf_cursor(dwarf, expression, "an expression", &unused);
    uint8_t operation = pk_cursor_u8(&c, "an operation");
    if (operation == DW_OP_addr) {
        *address = pk_dwarf_word(&c, unit->address_size, "an address");
    } else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index) {
        struct pk_cursor table = pk_dwarf_cursor(dwarf, unit->addresses, ".debug_addr", &unused);
        pk_cursor_take(&table, pk_cursor_uleb(&c, "an index"), unit->address_size == 8 ? 8 : 4,
                       "the addresses");
        *address = pk_dwarf_word(&table, unit->address_size, "an address");
        if (table.failed) return false;
    } else {
        return false;
    }
    const uint8_t *rest = c.bytes + c.pos;
    if (pk_cursor_left(&c) == 6 && rest[0] == DW_OP_const4u && rest[5] == DW_OP_plus)
        *address += pk_load32(rest + 1, c.swap);
    return !c.failed;
}

bool pk_entry_location(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                       uint64_t *address) {
    Dwarf_Attribute location;
    if (!dwarf->libdw.dwarf_attr(entry, DW_AT_location, &location)) return false;
    return evaluate(dwarf, unit, &location, address);
}

bool pk_entry_low_pc(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                     uint64_t *address) {
    Dwarf_Attribute low;
    if (!dwarf->libdw.dwarf_attr(entry, DW_AT_low_pc, &low)) return false;
    if (low.form == DW_FORM_exprloc) return evaluate(dwarf, unit, &low, address);
    if (dwarf->libdw.dwarf_formaddr(&low, address) != 0) return false;
    const struct pk_dwarf_image *image = image_of(dwarf, unit, entry);
    if (image->has_offset_form) *address += pk_entry_number(image, entry, PK_AT_LOW_PC_OFFSET);
    return true;
}

static bool add_range(struct pk_dwarf *dwarf, uint64_t start, uint64_t end, struct pk_error *err) {
    if (!pk_dwarf_is_code(dwarf, start, end)) return true;
    if (!pk_vec_push(&dwarf->ranges, (struct pk_address_range){start, end})) return pk_fail_nomem(err);
    return true;
}

/* The end is an address, or from version 4 a size. */
static bool read_bounds(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                        Dwarf_Addr *start, Dwarf_Addr *end) {
    Dwarf_Attribute high;
    if (!pk_entry_low_pc(dwarf, unit, entry, start)) return false;
    if (!dwarf->libdw.dwarf_attr(entry, DW_AT_high_pc, &high)) return false;
    if (dwarf->libdw.dwarf_formaddr(&high, end) == 0) return true;
    if (dwarf->libdw.dwarf_formudata(&high, end) != 0) return false;
    *end += *start;
    return true;
}

/* Where a list of version 5 starts. The entry has that offset, or an index into the unit's table of lists. */
static bool find_range_list(const struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                            uint64_t *offset, struct pk_error *err) {
    Dwarf_Attribute ranges;
    if (!dwarf->libdw.dwarf_attr(entry, DW_AT_ranges, &ranges)) return pk_fail_libdw(unit->image, entry, err);
    *offset = pk_attribute_number(unit->image, &ranges);
    if (ranges.form != DW_FORM_rnglistx) return true;
    struct pk_cursor c =
        pk_dwarf_cursor(dwarf, unit->image->sections[PK_DEBUG_RNGLISTS], ".debug_rnglists", err);
    pk_cursor_take(&c, unit->range_lists, 1, "the header");
    pk_cursor_take(&c, *offset, unit->offset_size, "the table of lists");
    *offset = unit->range_lists + pk_dwarf_word(&c, unit->offset_size, "the table of lists");
    if (c.failed) return pk_fail_in(err, unit->image->path);
    return true;
}

/* Ranges count from the unit's address, which libdw does not know if the unit is split or clang gave the
 * address an offset. So a list of version 5 is entered as if resumed, with that base. In version 4 the base
 * is added. */
static bool read_range_list(struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                            struct pk_error *err) {
    const struct pk_dwarf_image *image = image_of(dwarf, unit, entry);
    Dwarf_Addr base = 0, start, end;
    uint64_t first = 0;
    if (unit->version >= 5 && !is_root(unit, entry)) {
        if (!find_range_list(dwarf, unit, entry, &first, err)) return false;
        base = unit->base_address;
    }
    ptrdiff_t next = (ptrdiff_t)first;
    while ((next = dwarf->libdw.dwarf_ranges(entry, next, &base, &start, &end)) > 0) {
        uint64_t shift = image->is_split && unit->version < 5 && base == 0 ? unit->base_address : 0;
        if (!add_range(dwarf, start + shift, end + shift, err)) return false;
    }
    if (next < 0) return pk_fail_libdw(image, entry, err);
    return true;
}

bool pk_entry_ranges(struct pk_dwarf *dwarf, const struct pk_unit *unit, Dwarf_Die *entry,
                     struct pk_error *err) {
    dwarf->ranges.count = 0;
    if (dwarf->libdw.dwarf_hasattr(entry, DW_AT_ranges)) return read_range_list(dwarf, unit, entry, err);
    if (!dwarf->libdw.dwarf_hasattr(entry, DW_AT_high_pc)) return true;
    Dwarf_Addr start, end;
    if (!read_bounds(dwarf, unit, entry, &start, &end))
        return pk_fail_libdw(image_of(dwarf, unit, entry), entry, err);
    return add_range(dwarf, start, end, err);
}
