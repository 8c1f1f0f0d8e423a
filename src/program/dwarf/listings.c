/* What takes a walk through every unit: the functions, and the variables that describe profile counters. */
#include "program/dwarf/unit.h"

enum {
    TAG_LLVM_ANNOTATION = 0x6000
};

static bool list_unit_functions(struct pk_dwarf *dwarf, struct pk_unit *unit, struct pk_error *err) {
    struct pk_walk walk = pk_walk_unit(dwarf, unit, err);
    while (pk_walk_next(&walk)) {
        if (walk.tag != DW_TAG_subprogram) continue;
        if (!pk_entry_ranges(dwarf, unit, &walk.entry, err)) return false;
        if (dwarf->ranges.count == 0) continue;
        struct pk_dwarf_function function = {
            .declaration = pk_entry_declaration(unit->image, &walk.entry, NULL),
            .ranges = pk_arena_copy(&dwarf->arena, dwarf->ranges.items, dwarf->ranges.count,
                                    sizeof *dwarf->ranges.items),
            .n_ranges = dwarf->ranges.count,
        };
        if (!function.ranges || !pk_vec_push(&dwarf->functions, function)) return pk_fail_nomem(err);
    }
    return !walk.failed;
}

bool pk_dwarf_functions(struct pk_dwarf *dwarf, const struct pk_dwarf_function **functions, size_t *count,
                        struct pk_error *err) {
    if (!dwarf->has_functions) {
        dwarf->functions.count = 0;
        for (size_t i = 0; i < dwarf->units.count; i++)
            if (!list_unit_functions(dwarf, &dwarf->units.items[i], err)) return false;
        dwarf->has_functions = true;
    }
    *functions = dwarf->functions.items;
    *count = dwarf->functions.count;
    return true;
}

struct variable_search {
    struct pk_dwarf *dwarf;
    struct pk_str prefix;
    bool with_sources;
    pk_dwarf_variable_fn *visit;
    void *context;
    PK_VEC(Dwarf_Die) parents; /* by depth */
    PK_VEC(struct pk_dwarf_annotation) annotations;
};

static bool read_annotations(struct variable_search *search, const struct pk_dwarf_image *image,
                             Dwarf_Die *variable) {
    const struct pk_libdw *libdw = &search->dwarf->libdw;
    search->annotations.count = 0;
    Dwarf_Die child;
    for (int end = libdw->dwarf_child(variable, &child); !end; end = libdw->dwarf_siblingof(&child, &child)) {
        Dwarf_Attribute value;
        if (libdw->dwarf_tag(&child) != TAG_LLVM_ANNOTATION ||
            !libdw->dwarf_attr(&child, DW_AT_const_value, &value))
            continue;
        struct pk_dwarf_annotation annotation = {.name = pk_entry_string(image, &child, DW_AT_name)};
        annotation.is_number = libdw->dwarf_formudata(&value, &annotation.number) == 0;
        annotation.text = pk_attribute_string(image, annotation.is_number ? NULL : &value);
        if (!pk_vec_push(&search->annotations, annotation)) return false;
    }
    return true;
}

/* After link-time optimisation the declaration can be in another unit, which numbers files its own way. */
static bool read_declaring_file(struct pk_dwarf *dwarf, struct pk_unit *unit, Dwarf_Die *function,
                                struct pk_str *path, struct pk_error *err) {
    *path = PK_STR("");
    Dwarf_Attribute file;
    if (!dwarf->libdw.dwarf_attr_integrate(function, DW_AT_decl_file, &file)) return true;
    if (file.cu != unit->tree.cu) {
        uint64_t number = pk_map_get(&dwarf->unit_by_handle, (uintptr_t)file.cu);
        if (number == 0) return true;
        unit = &dwarf->units.items[number - 1];
    }
    if (!pk_unit_read_files(dwarf, unit, err)) return false;
    *path = pk_line_table_file(&unit->lines, pk_attribute_number(&dwarf->image, &file));
    return true;
}

static bool consider_variable(struct variable_search *search, struct pk_unit *unit, Dwarf_Die *entry,
                              Dwarf_Die *parent, struct pk_error *err) {
    const struct pk_libdw *libdw = &search->dwarf->libdw;
    if (libdw->dwarf_haschildren(entry) <= 0 || libdw->dwarf_tag(parent) != DW_TAG_subprogram) return true;
    struct pk_dwarf_variable variable = {.name = pk_entry_string(unit->image, entry, DW_AT_name)};
    if (!pk_str_starts_with(variable.name, search->prefix)) return true;
    if (!read_annotations(search, unit->image, entry)) return pk_fail_nomem(err);
    variable.annotations = search->annotations.items;
    variable.n_annotations = search->annotations.count;
    variable.has_address = pk_entry_location(search->dwarf, unit, entry, &variable.address);
    if (!pk_entry_low_pc(search->dwarf, unit, parent, &variable.function_address))
        variable.function_address = 0;
    if (!search->with_sources) return search->visit(search->context, &variable, err);
    variable.build_directory = pk_entry_string(&search->dwarf->image, &unit->root, DW_AT_comp_dir);
    variable.function = pk_entry_declaration(unit->image, parent, NULL);
    if (!read_declaring_file(search->dwarf, unit, parent, &variable.function_file, err)) return false;
    return search->visit(search->context, &variable, err);
}

static bool visit_unit_variables(struct variable_search *search, struct pk_unit *unit, struct pk_error *err) {
    struct pk_walk walk = pk_walk_unit(search->dwarf, unit, err);
    search->parents.count = 0;
    if (!pk_vec_push(&search->parents, walk.entry)) return pk_fail_nomem(err);
    while (pk_walk_next(&walk)) {
        Dwarf_Die *parent = &search->parents.items[walk.depth - 1];
        if (walk.tag == DW_TAG_variable && !consider_variable(search, unit, &walk.entry, parent, err))
            return false;
        search->parents.count = walk.depth;
        if (!pk_vec_push(&search->parents, walk.entry)) return pk_fail_nomem(err);
    }
    return !walk.failed;
}

bool pk_dwarf_visit_variables(struct pk_dwarf *dwarf, const char *prefix, bool with_sources,
                              pk_dwarf_variable_fn *visit, void *context, struct pk_error *err) {
    struct variable_search search = {.dwarf = dwarf,
                                     .prefix = pk_str_of(prefix),
                                     .with_sources = with_sources,
                                     .visit = visit,
                                     .context = context};
    bool ok = true;
    for (size_t i = 0; ok && i < dwarf->units.count; i++)
        ok = visit_unit_variables(&search, &dwarf->units.items[i], err);
    pk_vec_deinit(&search.parents);
    pk_vec_deinit(&search.annotations);
    return ok;
}
