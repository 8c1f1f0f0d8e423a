#include "object/reader.h"

#include "base/sort.h"
#include "os/memory.h"

enum {
    /* A range this large is mapped, because its users look at a few parts of it: .debug_info can take
     * gigabytes. Smaller ones are copied, which is faster. */
    MAPPED_BYTES = 8 << 20,
    /* A range this small goes through the window: an object file has thousands of them, side by side. */
    SMALL_BYTES = 4 << 10,
    /* Sections do not overlap, so reading all of them reads the file about once. */
    MAX_TIMES_READ = 4,
};

enum pk_section_role pk_reader_role(const struct pk_object_reader *reader, struct pk_str name) {
    for (int role = 0; role < PK_N_SECTION_ROLES; role++) {
        const char *spelling = reader->kind->role_names[role];
        if (spelling && pk_str_equal(name, pk_str_of(spelling))) return (enum pk_section_role)role;
    }
    return PK_SECTION_OTHER;
}

static bool try_to_map(struct pk_object_reader *reader, uint64_t offset, uint64_t size,
                       struct pk_str *bytes) {
    const struct pk_input *file = reader->extent.file;
    if (file->window_size == file->size) return false; // it is in memory, as a pipe's bytes are
    if (!pk_vec_reserve(&reader->mappings, 1)) return false;
    const char *mapping = pk_os_map(file->fd, reader->extent.start + offset, size);
    if (!mapping) return false;
    *bytes = reader->mappings.items[reader->mappings.count++] = (struct pk_str){mapping, size};
    return true;
}

bool pk_reader_keep(struct pk_object_reader *reader, uint64_t offset, uint64_t size, const char *what,
                    struct pk_str *bytes, struct pk_error *err) {
    if (!pk_extent_check(&reader->extent, offset, size, what, err)) return false;
    if (size >= MAPPED_BYTES && try_to_map(reader, offset, size, bytes)) return true;
    char *copy = pk_arena_alloc(&reader->arena, size, 1);
    if (!copy) return pk_fail_nomem(err);
    if (size <= SMALL_BYTES) {
        struct pk_cursor c = pk_extent_cursor(&reader->extent, offset, size, what, err);
        if (c.failed) return false;
        memcpy(copy, c.bytes, size);
    } else if (!pk_extent_copy(&reader->extent, offset, size, copy, what, err)) {
        return false;
    }
    *bytes = (struct pk_str){copy, size};
    return true;
}

static bool read_section(struct pk_object_reader *reader, const struct pk_section *section,
                         struct pk_str *data, struct pk_error *err) {
    if (!pk_extent_check(&reader->extent, section->offset, section->size, "the section", err)) return false;
    if (reader->n_bytes_kept / MAX_TIMES_READ > reader->extent.size)
        return pk_fail_at(err, PK_ERR_MALFORMED, section->offset, "damaged: sections overlap");
    bool ok = section->is_compressed
                  ? reader->kind->inflate(reader, section, data, err)
                  : pk_reader_keep(reader, section->offset, section->size, "the section", data, err);
    if (ok) reader->n_bytes_kept += section->size;
    return ok;
}

bool pk_reader_section_data(struct pk_object_reader *reader, const struct pk_section *section,
                            struct pk_str *data, struct pk_error *err) {
    *data = PK_STR("");
    if (!section || !section->has_contents) return true;
    if (!reader->section_data)
        reader->section_data = pk_arena_array(&reader->arena, struct pk_str, reader->sections.count);
    if (!reader->section_data) return pk_fail_nomem(err);
    struct pk_str *kept = &reader->section_data[section - reader->sections.items];
    if (!kept->ptr && !read_section(reader, section, kept, err)) {
        if (*section->name) pk_error_prefix(err, "%s", pk_excerpt(pk_str_of(section->name)).text);
        return false;
    }
    *data = *kept;
    return true;
}

bool pk_reader_set_build_id(struct pk_object_reader *reader, struct pk_str id, struct pk_error *err) {
    reader->object.build_id = pk_arena_copy_str(&reader->arena, id);
    if (!reader->object.build_id.ptr) return pk_fail_nomem(err);
    return true;
}

/* Where a section's next symbol starts, and where the one after that does. */
struct following {
    uint64_t start, end;
};

/* Goes through the symbols by falling address. Those at one address get one size. */
static void measure(struct pk_object_reader *reader, const struct pk_keyed *order,
                    struct following *following) {
    for (size_t i = 0; i < reader->sections.count; i++) {
        uint64_t end = reader->sections.items[i].address + reader->sections.items[i].size;
        following[i] = (struct following){end, end};
    }
    for (size_t i = reader->symbols.count; i-- > 0;) {
        struct pk_symbol *symbol = &reader->symbols.items[order[i].value];
        if (symbol->section == PK_NO_SECTION || symbol->kind == PK_SYMBOL_OTHER) continue;
        struct following *next = &following[symbol->section];
        if (symbol->address < next->start) *next = (struct following){symbol->address, next->start};
        if (symbol->address == next->start) symbol->size = next->end - next->start;
    }
}

bool pk_reader_measure_symbols(struct pk_object_reader *reader, struct pk_error *err) {
    size_t n_symbols = reader->symbols.count;
    struct pk_keyed *order = calloc(n_symbols + 1, sizeof *order);
    struct following *following = calloc(reader->sections.count + 1, sizeof *following);
    bool ok = order && following;
    for (size_t i = 0; ok && i < n_symbols; i++)
        order[i] = (struct pk_keyed){reader->symbols.items[i].address, i};
    if (ok) ok = pk_sort_keyed(order, n_symbols);
    if (ok) measure(reader, order, following);
    free(order);
    free(following);
    if (!ok) return pk_fail_nomem(err);
    return true;
}

void pk_reader_deinit(struct pk_object_reader *reader) {
    for (size_t i = 0; i < reader->mappings.count; i++)
        pk_os_unmap(reader->mappings.items[i].ptr, reader->mappings.items[i].len);
    pk_vec_deinit(&reader->mappings);
    pk_vec_deinit(&reader->sections);
    pk_vec_deinit(&reader->segments);
    pk_vec_deinit(&reader->symbols);
    pk_extent_deinit(&reader->extent);
    pk_input_deinit(&reader->own_file);
    pk_arena_deinit(&reader->arena);
}
