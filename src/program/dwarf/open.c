/* Opening reads only the root of each unit, for its ranges: clang and rustc write no .debug_aranges. */
#include "program/dwarf/unit.h"

static struct pk_address_range code_bounds(const struct pk_object *file) {
    struct pk_address_range code = {UINT64_MAX, 0};
    for (size_t i = 0; i < file->n_sections; i++) {
        const struct pk_section *section = &file->sections[i];
        if (!section->is_code) continue;
        code.start = PK_MIN(code.start, section->address);
        code.end = PK_MAX(code.end, section->address + section->size);
    }
    return code;
}

static bool add_unit(struct pk_dwarf *dwarf, Dwarf_CU *handle, struct pk_error *err) {
    struct pk_unit unit = {0};
    uint8_t type;
    if (dwarf->libdw.dwarf_cu_info(handle, &unit.version, &type, &unit.root, NULL, &unit.split_id,
                                   &unit.address_size, &unit.offset_size) != 0)
        return pk_fail_libdw(&dwarf->image, NULL, err);
    if (!unit.root.addr)
        return pk_fail(
            err, PK_ERR_UNSUPPORTED,
            "%s: a unit has DWARF version %u and type %u, which profkit cannot read; build with -gdwarf-5",
            dwarf->file->path, unit.version, type);
    if (type == DW_UT_type) return true;

    unsigned first_address = pk_unit_attribute(&unit, DW_AT_addr_base, DW_AT_GNU_addr_base);
    unit.addresses = pk_from_offset(dwarf->image.sections[PK_DEBUG_ADDR],
                                    pk_entry_number(&dwarf->image, &unit.root, first_address));
    if (!pk_entry_low_pc(dwarf, &unit, &unit.root, &unit.base_address)) unit.base_address = 0;
    if (!pk_vec_push(&dwarf->units, unit)) return pk_fail_nomem(err);
    if (!pk_map_put(&dwarf->unit_by_handle, (uintptr_t)handle, dwarf->units.count)) return pk_fail_nomem(err);
    return true;
}

static bool list_units(struct pk_dwarf *dwarf, struct pk_error *err) {
    for (Dwarf_CU *handle = NULL;;) {
        int status =
            dwarf->libdw.dwarf_get_units(dwarf->image.dwarf, handle, &handle, NULL, NULL, NULL, NULL);
        if (status > 0) return true;
        if (status < 0) return pk_fail_libdw(&dwarf->image, NULL, err);
        if (!add_unit(dwarf, handle, err)) return false;
    }
}

/* GNU ld lets every unit that had a copy of an inline function claim the one that it kept. That copy is the
 * first unit's, so the first unit's claims go last, and win. */
static bool claim_addresses(struct pk_dwarf *dwarf, pk_owned_span_vec *claims, struct pk_error *err) {
    for (size_t i = dwarf->units.count; i-- > 0;) {
        struct pk_unit *unit = &dwarf->units.items[i];
        if (!pk_entry_ranges(dwarf, unit, &unit->root, err)) return false;
        unit->has_code = dwarf->ranges.count > 0;
        for (size_t r = 0; r < dwarf->ranges.count; r++) {
            struct pk_address_range range = dwarf->ranges.items[r];
            if (!pk_vec_push(claims, (struct pk_owned_span){range.start, range.end, (uint32_t)i}))
                return pk_fail_nomem(err);
        }
    }
    if (!pk_span_map_build(&dwarf->unit_by_address, claims, &dwarf->arena)) return pk_fail_nomem(err);
    return true;
}

static bool open_dwarf(struct pk_dwarf *dwarf, const struct pk_debug_search *search, struct pk_error *err) {
    if (!dwarf->binary->is_linked)
        return pk_fail(err, PK_ERR_UNSUPPORTED,
                       "%s: an object file has no addresses yet; give the linked program or shared library",
                       dwarf->binary->path);
    struct pk_object *debug_file;
    if (!pk_object_find_debug_file(dwarf->binary, search, &debug_file, err)) return false;
    if (debug_file) dwarf->file = debug_file;
    if (search && search->package_file) {
        dwarf->package = pk_object_open(search->package_file, NULL, err);
        if (!dwarf->package) return false;
        dwarf->has_sought_package = true;
    }
    dwarf->code = code_bounds(dwarf->file);
    dwarf->image.libdw = &dwarf->libdw;
    if (!pk_libdw_load(&dwarf->libdw, err)) return false;
    if (!pk_dwarf_image_read(&dwarf->image, dwarf->file, err)) return false;
    if (!pk_dwarf_image_open(&dwarf->image, dwarf->file, err)) return false;
    if (!list_units(dwarf, err)) return false;
    pk_owned_span_vec claims = {0};
    bool ok = claim_addresses(dwarf, &claims, err);
    pk_vec_deinit(&claims);
    return ok;
}

struct pk_dwarf *pk_dwarf_open(struct pk_object *binary, const struct pk_debug_search *search,
                               struct pk_error *err) {
    struct pk_dwarf *dwarf = calloc(1, sizeof *dwarf);
    if (!dwarf) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    dwarf->binary = dwarf->file = binary;
    if (open_dwarf(dwarf, search, err)) return dwarf;
    pk_dwarf_close(dwarf);
    return NULL;
}

void pk_dwarf_close(struct pk_dwarf *dwarf) {
    if (!dwarf) return;
    for (size_t i = 0; i < dwarf->units.count; i++) {
        struct pk_unit *unit = &dwarf->units.items[i];
        if (unit->split_image) pk_dwarf_image_close(unit->split_image);
        pk_object_close(unit->split_file);
        pk_vec_deinit(&unit->scopes);
        pk_line_table_deinit(&unit->lines);
    }
    pk_dwarf_image_close(&dwarf->image);
    pk_object_close(dwarf->package);
    if (dwarf->file != dwarf->binary) pk_object_close(dwarf->file);
    pk_vec_deinit(&dwarf->units);
    pk_map_deinit(&dwarf->unit_by_handle);
    pk_vec_deinit(&dwarf->functions);
    pk_vec_deinit(&dwarf->frames);
    pk_vec_deinit(&dwarf->ranges);
    pk_arena_deinit(&dwarf->arena);
    free(dwarf);
}

struct pk_object *pk_dwarf_file(const struct pk_dwarf *dwarf) {
    return dwarf->file;
}
