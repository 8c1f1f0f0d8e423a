/* What an open object holds: sections, symbols, and the bytes of the program's image. */
#include <stdio.h>

#include "object/reader.h"

const struct pk_section *pk_object_next_section(const struct pk_object *object, enum pk_section_role role,
                                                const struct pk_section *previous) {
    for (size_t i = previous ? (size_t)(previous - object->sections) + 1 : 0; i < object->n_sections; i++)
        if (object->sections[i].role == role) return &object->sections[i];
    return NULL;
}

const struct pk_section *pk_object_section_named(const struct pk_object *object, const char *name) {
    const struct pk_object_kind *kind = object->reader->kind;
    for (size_t i = 0; i < object->n_sections; i++) {
        const struct pk_section *section = &object->sections[i];
        if (strcmp(section->name, name) == 0) return section;
        if (kind->respells && kind->respells(section->name, name)) return section;
    }
    return NULL;
}

const char *pk_object_role_name(const struct pk_object *object, enum pk_section_role role) {
    const char *name = object->reader->kind->role_names[role];
    return name ? name : pk_elf_kind.role_names[role];
}

bool pk_object_section_data(struct pk_object *object, const struct pk_section *section, struct pk_str *data,
                            struct pk_error *err) {
    if (!pk_reader_section_data(object->reader, section, data, err)) return pk_fail_in(err, object->path);
    return true;
}

struct pk_cursor pk_object_section_cursor(struct pk_object *object, const struct pk_section *section,
                                          struct pk_error *err) {
    struct pk_str data;
    bool ok = pk_object_section_data(object, section, &data, err);
    struct pk_cursor c = pk_cursor_over(data.ptr, data.len, err);
    c.origin = section && !section->is_compressed ? section->offset : 0;
    c.container = section ? section->name : "the missing section";
    c.swap = pk_object_swaps(object);
    c.failed = !ok;
    return c;
}

bool pk_object_has_dwarf(const struct pk_object *object) {
    const struct pk_section *info = pk_object_section_named(object, ".debug_info");
    return info && info->has_contents && info->size;
}

bool pk_object_read_at(const struct pk_object *object, uint64_t address, void *to, size_t size,
                       struct pk_error *err) {
    for (size_t i = 0; i < object->n_segments; i++) {
        const struct pk_segment *segment = &object->segments[i];
        uint64_t skip = address - segment->address;
        if (skip >= segment->file_size || size > segment->file_size - skip) continue;
        if (!pk_extent_copy(&object->reader->extent, segment->offset + skip, size, to, "a segment", err))
            return pk_fail_in(err, object->path);
        return true;
    }
    return pk_fail(err, PK_ERR_MALFORMED, "%s: the file holds no %s bytes for address 0x%" PRIx64,
                   object->path, pk_grouped(size).text, address);
}

bool pk_object_symbols(struct pk_object *object, const struct pk_symbol **symbols, size_t *n_symbols,
                       struct pk_error *err) {
    struct pk_object_reader *reader = object->reader;
    if (!reader->has_read_symbols) {
        reader->symbols.count = 0;
        if (!reader->kind->read_symbols(reader, err)) return pk_fail_in(err, object->path);
        reader->has_read_symbols = true;
    }
    *symbols = reader->symbols.items;
    *n_symbols = reader->symbols.count;
    return true;
}

struct pk_build_id_text pk_build_id_text(struct pk_str build_id) {
    struct pk_build_id_text out = {"none"};
    for (size_t i = 0; i < build_id.len && 2 * i + 2 < sizeof out.text; i++)
        snprintf(out.text + 2 * i, 3, "%02x", (uint8_t)build_id.ptr[i]);
    return out;
}
