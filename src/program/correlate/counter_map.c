#include "program/correlate/counter_map.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/md5.h"
#include "program/correlate/debug_info.h"

/* The functions as the profiles of one raw version see them. A program nearly always has only one. */
struct pk_counter_description {
    unsigned version;
    struct pk_raw_description description;
    struct pk_counter_description *next;
};

/* ---- Warnings ---- */

PK_PRINTF(2) static void warn(struct pk_counter_map *map, const char *format, ...) {
    if (map->max_warnings && map->warnings.count >= map->max_warnings) {
        map->n_unlisted_warnings++;
        return;
    }
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct pk_str copy = pk_arena_copy_str(&map->arena, pk_str_of(text));
    if (!copy.ptr || !pk_vec_push(&map->warnings, copy)) map->n_unlisted_warnings++;
}

void pk_counter_map_report(struct pk_counter_map *map, struct pk_warner warner) {
    for (size_t i = 0; i < map->warnings.count; i++)
        pk_warn(warner, PK_ERR_LOSS, "%s: %s", map->path, map->warnings.items[i].ptr);
    if (map->n_unlisted_warnings)
        pk_warn(warner, PK_ERR_LOSS, "%s: %s more warnings; lifting the limit lists them all", map->path,
                pk_grouped(map->n_unlisted_warnings).text);
    map->warnings.count = map->n_unlisted_warnings = 0;
}

/* ---- From addresses to offsets, for both kinds of correlation ---- */

struct placer {
    struct pk_counter_map *map;
    pk_counted_functions *placed;
    struct pk_map taken_offsets;
};

/* Linkers leave 0, or one of the two highest addresses, in place of what they discard. */
static bool is_tombstone(const struct pk_counter_map *map, uint64_t address) {
    return address == 0 || address >= (map->dialect.is_64_bit ? UINT64_MAX : UINT32_MAX) - 1;
}

/* Appends a function that has addresses for offsets, unless the linker dropped it or an earlier function has
 * its counters, as the copies of a weak function do. False when memory is out. */
static bool place(struct placer *p, struct pk_counted_function function, struct pk_str name) {
    uint64_t address = function.counters_offset;
    if (is_tombstone(p->map, address)) return true;
    function.counters_offset = address - p->map->counters_address;
    if (function.counters_offset >= p->map->counters_bytes) {
        warn(p->map, "%s is left out, as its counters at 0x%" PRIx64 " are not in %s", pk_excerpt(name).text,
             address, p->map->counters_name);
        return true;
    }
    function.bitmap_offset -= p->map->bitmaps_address;
    uint64_t *is_taken = pk_map_at(&p->taken_offsets, function.counters_offset);
    if (!is_taken) return false;
    if (*is_taken) return true;
    *is_taken = true;
    return pk_vec_push(p->placed, function);
}

/* ---- Debug information ---- */

struct dwarf_reader {
    struct placer placer;
    bool keep_sources;
    pk_strs names; /* by function; borrowed from the DWARF */
};

static struct pk_str relative_file(const struct pk_dwarf_variable *variable) {
    struct pk_str file = variable->function_file, directory = variable->build_directory;
    if (directory.len == 0 || file.len <= directory.len) return file;
    if (!pk_str_starts_with(file, directory) || file.ptr[directory.len] != '/') return file;
    return pk_str_slice(file, directory.len + 1, file.len);
}

static bool keep_source(struct pk_counter_map *map, const struct pk_described_function *function) {
    const struct pk_dwarf_declaration *declaration = &function->variable->function;
    struct pk_counted_source source = {
        .name = pk_arena_copy_str(&map->arena, function->name),
        .linkage_name = pk_arena_copy_str(&map->arena, declaration->linkage_name),
        .file = pk_arena_copy_str(&map->arena, relative_file(function->variable)),
        .line = declaration->first_line,
    };
    if (!source.name.ptr || !source.linkage_name.ptr || !source.file.ptr) return false;
    return pk_vec_push(&map->sources, source);
}

static bool add_described(void *context, const struct pk_described_function *function) {
    struct dwarf_reader *r = context;
    struct pk_counter_map *map = r->placer.map;
    if (function->missing) {
        warn(map, "%s is left out, as its debug information has no %s",
             pk_excerpt(function->variable->name).text, function->missing);
        return true;
    }
    if (!place(&r->placer, function->counted, function->name)) return false;
    bool was_placed = map->functions.count > r->names.count;
    if (!was_placed) return true;
    if (!pk_vec_push(&r->names, function->name)) return false;
    return !r->keep_sources || keep_source(map, function);
}

/* False when memory is out. */
static bool keep_names(struct pk_counter_map *map, const pk_strs *names) {
    uint64_t *hashes = malloc(names->count * sizeof *hashes);
    if (!hashes) return false;
    pk_md5_many(pk_cpu_level(), names->items, names->count, hashes);
    for (size_t i = 0; i < names->count; i++) map->functions.items[i].name_hash = hashes[i];
    free(hashes);

    struct pk_buffer section = {0};
    pk_name_chunk_write(&section, names->items, names->count, false);
    if (!section.failure) map->names = pk_arena_copy_str(&map->arena, pk_buffer_str(&section));
    pk_buffer_deinit(&section);
    return map->names.ptr != NULL;
}

static bool read_described(struct dwarf_reader *r, struct pk_dwarf *dwarf, struct pk_error *err) {
    struct pk_counter_map *map = r->placer.map;
    if (!pk_visit_described_functions(dwarf, r->keep_sources, add_described, r, err)) return false;
    if (r->names.count == 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: the debug information describes no counters; build with -g -mllvm "
                       "-profile-correlate=debug-info",
                       map->path);
    return keep_names(map, &r->names) || pk_fail_nomem(err);
}

static bool read_dwarf(struct pk_counter_map *map, struct pk_object *object,
                       const struct pk_counter_map_opts *opts, struct pk_error *err) {
    if (pk_object_section(object, PK_SECTION_CORRELATION_DATA))
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: the program was built with -profile-correlate=binary; "
                       "use binary correlation",
                       map->path);
    struct pk_dwarf *dwarf = pk_dwarf_open(object, opts->search, err);
    if (!dwarf) return false;
    struct dwarf_reader r = {.placer = {.map = map, .placed = &map->functions},
                             .keep_sources = opts->keep_sources};
    bool ok = read_described(&r, dwarf, err);
    pk_dwarf_close(dwarf);
    pk_map_deinit(&r.placer.taken_offsets);
    pk_vec_deinit(&r.names);
    return ok;
}

/* ---- Stored records ---- */

static bool copy_section(struct pk_counter_map *map, struct pk_object *object, enum pk_section_role role,
                         struct pk_str *copy, struct pk_error *err) {
    struct pk_str data;
    if (!pk_object_section_data(object, pk_object_section(object, role), &data, err)) return false;
    if (data.len == 0)
        return pk_fail(err, PK_ERR_FOREIGN,
                       "%s: no section %s; give the unstripped file of a program built with -mllvm "
                       "-profile-correlate=binary, "
                       "or use its debug information for -profile-correlate=debug-info",
                       object->path, pk_object_role_name(object, role));
    *copy = pk_arena_copy_str(&map->arena, data);
    return copy->ptr || pk_fail_nomem(err);
}

static bool place_stored(struct placer *p, const pk_counted_functions *stored) {
    for (size_t i = 0; i < stored->count; i++) {
        struct pk_counted_function function = stored->items[i];
        if (is_tombstone(p->map, function.counters_offset)) continue;
        function.counters_offset = pk_pointer_target(p->map->pointers, function.counters_offset);
        function.bitmap_offset = pk_pointer_target(p->map->pointers, function.bitmap_offset);
        if (!place(p, function, PK_STR("a function"))) return false;
    }
    return true;
}

static bool describe_stored(struct pk_counter_map *map, struct pk_raw_dialect dialect,
                            struct pk_raw_description *description, struct pk_error *err) {
    pk_counted_functions stored = {0}, placed = {0};
    struct placer p = {.map = map, .placed = &placed};
    if (pk_raw_decode_records(map->stored_records, dialect, &stored) && place_stored(&p, &stored))
        description->functions = pk_arena_copy(&map->arena, placed.items, placed.count, sizeof *placed.items);
    description->n_functions = placed.count;
    pk_map_deinit(&p.taken_offsets);
    pk_vec_deinit(&stored);
    pk_vec_deinit(&placed);
    if (!description->functions) return pk_fail_nomem(err);
    if (description->n_functions) return true;
    return pk_fail(err, PK_ERR_MALFORMED,
                   "%s: %s holds no function records of raw version %u; the file is damaged, or its compiler "
                   "and profile runtime are from different releases",
                   map->path, map->records_name, dialect.version);
}

/* ---- Reading a program ---- */

static bool init(struct pk_counter_map *map, struct pk_object *object, struct pk_error *err) {
    const struct pk_section *counters = pk_object_section(object, PK_SECTION_PROFILE_COUNTERS);
    const struct pk_section *bitmaps = pk_object_section(object, PK_SECTION_PROFILE_BITMAPS);
    *map = (struct pk_counter_map){
        .dialect = {.is_64_bit = object->is_64_bit, .is_big_endian = object->is_big_endian},
        .counters_bytes = counters ? counters->size : 0,
        .counters_address = counters ? counters->address : 0,
        .bitmaps_address = bitmaps ? bitmaps->address : 0,
        .counters_name = pk_object_role_name(object, PK_SECTION_PROFILE_COUNTERS),
        .records_name = pk_object_role_name(object, PK_SECTION_CORRELATION_DATA),
        .pointers = object->pointers,
    };
    map->path = pk_arena_copy_str(&map->arena, pk_str_of(object->path)).ptr;
    map->build_id = pk_arena_copy_str(&map->arena, object->build_id);
    if (!map->path || !map->build_id.ptr) return pk_fail_nomem(err);
    if (!object->is_linked)
        return pk_fail(
            err, PK_ERR_FOREIGN,
            "%s: not an instrumented program: it is an object file; give the one that wrote the profile",
            object->path);
    if (!counters)
        return pk_fail(
            err, PK_ERR_FOREIGN,
            "%s: not an instrumented program: it has no section %s; give the one that wrote the profile",
            object->path, map->counters_name);
    return true;
}

static bool read_correlated(struct pk_counter_map *map, struct pk_object *object,
                            const struct pk_counter_map_opts *opts, struct pk_error *err) {
    map->max_warnings = opts->max_warnings;
    enum pk_correlation kind = opts->kind;
    if (kind == PK_CORRELATE_DETECT && pk_object_section(object, PK_SECTION_CORRELATION_DATA))
        kind = PK_CORRELATE_BINARY;
    if (kind != PK_CORRELATE_BINARY) return read_dwarf(map, object, opts, err);
    if (!copy_section(map, object, PK_SECTION_CORRELATION_DATA, &map->stored_records, err)) return false;
    return copy_section(map, object, PK_SECTION_CORRELATION_NAMES, &map->names, err);
}

bool pk_counter_map_read(struct pk_counter_map *map, struct pk_object *object,
                         const struct pk_counter_map_opts *opts, struct pk_error *err) {
    if (!init(map, object, err)) return false;
    return read_correlated(map, object, opts, err);
}

static bool list_records(struct pk_counter_map *map, struct pk_str records, struct pk_error *err) {
    struct pk_raw_dialect dialect = map->dialect;
    dialect.version = pk_raw_guess_version(records, dialect, map->counters_bytes);
    if (!dialect.version)
        return pk_fail(err, PK_ERR_MALFORMED,
                       "%s: its function records have no known layout; the file is damaged, links objects of "
                       "different compilers, or is from a compiler newer than profkit",
                       map->path);
    return pk_raw_decode_records(records, dialect, &map->functions) || pk_fail_nomem(err);
}

bool pk_counter_map_list_functions(struct pk_counter_map *map, struct pk_object *object,
                                   struct pk_error *err) {
    if (!init(map, object, err)) return false;
    struct pk_str records;
    if (!pk_object_section_data(object, pk_object_section(object, PK_SECTION_PROFILE_DATA), &records, err))
        return false;
    if (!list_records(map, records, err)) return false;
    if (map->functions.count)
        return pk_object_section_data(object, pk_object_section(object, PK_SECTION_PROFILE_NAMES),
                                      &map->names, err);

    if (!read_correlated(map, object, &(struct pk_counter_map_opts){.max_warnings = 1}, err)) return false;
    return list_records(map, map->stored_records, err);
}

void pk_counter_map_deinit(struct pk_counter_map *map) {
    pk_vec_deinit(&map->functions);
    pk_vec_deinit(&map->sources);
    pk_vec_deinit(&map->warnings);
    pk_arena_deinit(&map->arena);
}

/* ---- Describing a module of a profile ---- */

bool pk_counter_map_check(const struct pk_counter_map *map, const struct pk_raw_module *module,
                          struct pk_error *err) {
    if (module->dialect.is_64_bit != map->dialect.is_64_bit ||
        module->dialect.is_big_endian != map->dialect.is_big_endian)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "not a profile of %s, which is for another kind of processor; give the program that "
                       "wrote it",
                       map->path);
    if (pk_round_up(map->counters_bytes, module->counter_size) != module->counters_bytes)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "not a profile of %s: it has %s bytes of counters, and that program has %s; give the "
                       "program that wrote it",
                       map->path, pk_grouped(module->counters_bytes).text,
                       pk_grouped(map->counters_bytes).text);
    return true;
}

static bool has_bitmaps(const struct pk_raw_description *description) {
    for (size_t i = 0; i < description->n_functions; i++)
        if (description->functions[i].bitmap_size) return true;
    return false;
}

const struct pk_raw_description *pk_counter_map_describe(struct pk_counter_map *map,
                                                         const struct pk_raw_module *module,
                                                         struct pk_error *err) {
    for (struct pk_counter_description *known = map->descriptions; known; known = known->next)
        if (known->version == module->dialect.version) return &known->description;

    struct pk_raw_description description = {map->path, map->functions.items, map->functions.count,
                                             map->names};
    if (map->stored_records.len) {
        description.functions = NULL;
        if (!describe_stored(map, module->dialect, &description, err)) return NULL;
    } else if (module->bitmap_bytes && !has_bitmaps(&description)) {
        warn(map,
             "the MC/DC bitmaps are left out, as this debug information does not describe them; build with "
             "clang 23 or later, or with -profile-correlate=binary");
    }
    struct pk_counter_description *added = pk_arena_array(&map->arena, struct pk_counter_description, 1);
    if (!added) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    *added = (struct pk_counter_description){module->dialect.version, description, map->descriptions};
    map->descriptions = added;
    return &added->description;
}
