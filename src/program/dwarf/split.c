/* Split DWARF. With -gsplit-dwarf the binary keeps a skeleton of each unit, with its lines and its table of
 * addresses. The tree is in a .dwo file, or in a .dwp package, which joins many .dwo files section by section
 * and has a hash table of each unit's shares. Skeleton and tree have the same 64-bit id.
 *
 * Either way, the unit gets an image of its own: its shares, and its part of the binary's tables. */
#include "program/dwarf/unit.h"

/* Opens `split_image`, and sets `image` and `tree` if the unit is in it. */
static bool find_tree(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    const struct pk_libdw *libdw = &dwarf->libdw;
    struct pk_dwarf_image *image = unit->split_image;
    uint64_t ranges_base = pk_entry_number(&dwarf->image, &unit->root, DW_AT_GNU_ranges_base);
    image->sections[PK_DEBUG_ADDR] = unit->addresses;
    image->sections[PK_DEBUG_RANGES] = pk_from_offset(dwarf->image.sections[PK_DEBUG_RANGES], ranges_base);
    bool ok = pk_dwarf_image_open(image, dwarf->file, err);
    Dwarf_CU *handle = NULL;
    while (ok && libdw->dwarf_get_units(image->dwarf, handle, &handle, NULL, NULL, NULL, NULL) == 0) {
        uint64_t id;
        if (libdw->dwarf_cu_info(handle, NULL, NULL, &unit->tree, NULL, &id, NULL, NULL) != 0) continue;
        if (!unit->tree.addr || id != unit->split_id) continue;
        unit->image = image;
        unit->range_lists = unit->offset_size == 8 ? 20 : 12; // straight after the section's header
        return true;
    }
    pk_dwarf_image_close(image);
    return ok;
}

struct package_index {
    uint32_t n_columns, n_units, n_slots;
    const uint8_t *ids, *rows, *column_kinds, *offsets, *sizes;
    bool swap;
};

static bool read_package_index(struct pk_object *package, struct package_index *index, struct pk_error *err) {
    const struct pk_section *section = pk_object_section_named(package, ".debug_cu_index");
    if (!section)
        return pk_fail(err, PK_ERR_FOREIGN, "%s: not a DWARF package; make one with llvm-dwp", package->path);
    struct pk_cursor c = pk_object_section_cursor(package, section, err);
    if (c.size == 0) return !c.failed;
    const char *what = "the index of units";
    pk_cursor_u32(&c, "the version");
    index->n_columns = pk_cursor_u32(&c, what);
    index->n_units = pk_cursor_u32(&c, what);
    index->n_slots = pk_cursor_u32(&c, what);
    index->ids = pk_cursor_take(&c, index->n_slots, 8, what);
    index->rows = pk_cursor_take(&c, index->n_slots, 4, what);
    index->column_kinds = pk_cursor_take(&c, index->n_columns, 4, what);
    index->offsets = pk_cursor_take(&c, (uint64_t)index->n_units * index->n_columns, 4, what);
    index->sizes = pk_cursor_take(&c, (uint64_t)index->n_units * index->n_columns, 4, what);
    index->swap = c.swap;
    if (c.failed) return pk_fail_in(err, package->path);
    return true;
}

/* The unit's row, from 1, or 0. The probing is that of DWARF 5, section 7.3.5.3. */
static uint32_t find_package_row(const struct package_index *index, uint64_t id) {
    uint64_t mask = index->n_slots - 1, step = (id >> 32 & mask) | 1;
    for (uint64_t tries = 0, slot = id & mask; tries < index->n_slots; tries++, slot = (slot + step) & mask) {
        uint32_t row = pk_load32(index->rows + 4 * slot, index->swap);
        if (row == 0 || pk_load64(index->ids + 8 * slot, index->swap) == id)
            return row <= index->n_units ? row : 0;
    }
    return 0;
}

/* In version 4 the last kind means macros, but such a unit never reads .debug_rnglists. */
static const struct {
    uint32_t kind;
    enum pk_dwarf_section section;
} package_columns[] = {
    {DW_SECT_INFO, PK_DEBUG_INFO},
    {DW_SECT_ABBREV, PK_DEBUG_ABBREV},
    {DW_SECT_STR_OFFSETS, PK_DEBUG_STR_OFFSETS},
    {DW_SECT_RNGLISTS, PK_DEBUG_RNGLISTS},
};

static bool narrow_to_shares(struct pk_dwarf_image *image, const struct package_index *index, uint32_t row,
                             struct pk_error *err) {
    for (size_t column = 0; column < index->n_columns; column++) {
        size_t cell = 4 * ((size_t)(row - 1) * index->n_columns + column);
        uint32_t kind = pk_load32(index->column_kinds + 4 * column, index->swap);
        uint64_t offset = pk_load32(index->offsets + cell, index->swap);
        uint64_t end = offset + pk_load32(index->sizes + cell, index->swap);
        for (size_t i = 0; i < PK_COUNT_OF(package_columns); i++) {
            struct pk_str *section = &image->sections[package_columns[i].section];
            if (package_columns[i].kind != kind || section->len == 0) continue;
            if (end > section->len)
                return pk_fail(err, PK_ERR_MALFORMED,
                               "%s: damaged: row %u of .debug_cu_index points outside its section",
                               image->path, row);
            *section = pk_str_slice(*section, offset, end);
        }
    }
    return true;
}

static bool try_package(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    if (!dwarf->has_sought_package) {
        if (!pk_object_open_if_present(&dwarf->package, err, "%s.dwp", dwarf->binary->path)) return false;
        if (!dwarf->package && !pk_object_open_if_present(&dwarf->package, err, "%s.dwp", dwarf->file->path))
            return false;
        dwarf->has_sought_package = true;
    }
    struct package_index index = {0};
    if (dwarf->package && !read_package_index(dwarf->package, &index, err)) return false;
    uint32_t row = find_package_row(&index, unit->split_id);
    if (row == 0) return true;
    if (!pk_dwarf_image_read(unit->split_image, dwarf->package, err)) return false;
    if (!narrow_to_shares(unit->split_image, &index, row, err)) return false;
    return find_tree(dwarf, unit, err);
}

/* gcc gives each type unit a .debug_info.dwo section of its own, and the compiled unit the last. */
static const struct pk_section *last_info_section(const struct pk_object *file) {
    for (size_t i = file->n_sections; i-- > 0;)
        if (strcmp(file->sections[i].name, ".debug_info.dwo") == 0) return &file->sections[i];
    return NULL;
}

static bool try_file(struct pk_dwarf *dwarf, struct pk_unit *unit, const char *directory, const char *name,
                     struct pk_error *err) {
    if (unit->image) return true;
    struct pk_object *file;
    bool is_whole_path = name[0] == '/' || !*directory;
    if (!pk_object_open_if_present(&file, err, "%s%s%s", is_whole_path ? "" : directory,
                                   is_whole_path ? "" : "/", name))
        return false;
    if (!file) return true;
    pk_object_close(unit->split_file);
    unit->split_file = file;
    struct pk_dwarf_image *image = unit->split_image;
    if (!pk_dwarf_image_read(image, file, err)) return false;
    if (!pk_object_section_data(file, last_info_section(file), &image->sections[PK_DEBUG_INFO], err))
        return false;
    pk_object_close_file(file); // a program can have more units than a process has descriptors
    return find_tree(dwarf, unit, err);
}

static bool open_split_tree(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_str name,
                            struct pk_error *err) {
    unit->split_image = pk_arena_array(&dwarf->arena, struct pk_dwarf_image, 1);
    if (!unit->split_image) return pk_fail_nomem(err);
    *unit->split_image = (struct pk_dwarf_image){.libdw = &dwarf->libdw, .is_split = true};
    if (!try_package(dwarf, unit, err)) return false;

    struct pk_str build_directory = pk_entry_string(&dwarf->image, &unit->root, DW_AT_comp_dir);
    if (!try_file(dwarf, unit, build_directory.ptr, name.ptr, err)) return false;
    if (unit->image) return true;

    const char *beside = pk_object_directory(dwarf->binary);
    if (!beside) return pk_fail_nomem(err);
    struct pk_str folders, base_name = name;
    pk_str_cut_last(name, '/', &folders, &base_name);
    if (!try_file(dwarf, unit, beside, name.ptr, err)) return false;
    if (!try_file(dwarf, unit, beside, base_name.ptr, err)) return false;
    if (unit->image) return true;
    if (unit->split_file)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: it is from another build than %s; link the program again", unit->split_file->path,
                       dwarf->binary->path);
    return pk_fail(err, PK_ERR_IO,
                   "%s: its split debug file %s is neither in %s nor beside it; put the .dwo files or %s.dwp "
                   "beside it",
                   dwarf->binary->path, pk_excerpt(name).text, pk_excerpt(build_directory).text,
                   dwarf->binary->path);
}

bool pk_unit_open_tree(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    if (unit->image) return true;
    unsigned split_name = pk_unit_attribute(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name);
    struct pk_str name = pk_entry_string(&dwarf->image, &unit->root, split_name);
    if (name.len) return open_split_tree(dwarf, unit, name, err);
    unit->image = &dwarf->image;
    unit->tree = unit->root;
    unit->range_lists = pk_entry_number(unit->image, &unit->root, DW_AT_rnglists_base);
    return true;
}
