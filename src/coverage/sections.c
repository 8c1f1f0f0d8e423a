/* Both sections are runs of entries, aligned to 8 bytes. Numbers without a width are ULEB128.
 *
 *     __llvm_covmap  u32 0, u32 size, u32 0, u32 version - 1; then `size` bytes: the number of paths, their
 *                    plain size, their compressed size or 0, and each path after its length
 *     __llvm_covfun  u64 name's MD5, u32 size, u64 hash, u64 MD5 of those bytes of paths; then `size` bytes,
 *                    which decode.c describes
 *
 * Up to clang 10 there is no __llvm_covfun, and paths are not compressed:
 *
 *     __llvm_covmap  u32 number of functions, u32 size of paths, u32 size of mappings, u32 version - 1;
 *                    for each function its name's MD5, size and hash; the number of paths, and each path
 *                    after its length; the functions' bytes
 */
#include "coverage/sections.h"

#include "base/name_chunks.h"
#include "base/zip.h"
#include "coverage/decode.h"
#include "coverage/paths.h"

enum {
    OLDEST_VERSION = 2,
    VERSION_WITH_COVFUN = 4,
    VERSION_WITH_DIRECTORY = 6, /* the first path is the directory of the compilation */
    NEWEST_VERSION = 7,
    FUNCTION_HEADER_BYTES = 20, /* without the MD5 of the paths */
};

static void skip_padding(struct pk_cursor *c) {
    c->pos = PK_MIN(pk_round_up(c->pos, 8), c->size);
}

/* ---- Paths ---- */

/* Moves the cursor to the plain paths. */
static bool inflate_paths(struct pk_cov_section_reader *r, struct pk_cursor *c) {
    uint64_t plain_size = pk_cursor_uleb(c, "the paths");
    size_t packed_size = pk_cov_take_count(c, "the paths");
    if (c->failed || packed_size == 0) return !c->failed;
    if (!pk_inflated_size_is_possible(plain_size, packed_size))
        return pk_cursor_fail(c, PK_ERR_MALFORMED, "damaged: the list of paths has an impossible size");
    if (!pk_check_inflation(plain_size, packed_size, c->err)) return false;
    uint8_t *plain = pk_buffer_room(&r->inflated, plain_size);
    if (!plain) return pk_fail_nomem(c->err);
    if (!pk_inflate(c->bytes + c->pos, packed_size, plain, plain_size, c->err)) return false;
    *c = (struct pk_cursor){.bytes = plain, .size = plain_size, .container = c->container, .err = c->err};
    return true;
}

static bool read_paths(struct pk_cov_section_reader *r, struct pk_cursor c, uint32_t version,
                       const struct pk_cov_unit **result) {
    uint64_t n_paths = pk_cursor_uleb(&c, "the paths");
    if (version >= VERSION_WITH_COVFUN && !inflate_paths(r, &c)) return false;
    if (c.failed || n_paths > pk_cursor_left(&c))
        return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a unit cannot have so many paths");
    struct pk_cov_unit *unit =
        pk_arena_alloc(&r->mappings->arena, 1, sizeof *unit + n_paths * sizeof *unit->paths);
    if (!unit) return pk_fail_nomem(c.err);
    struct pk_str directory = r->compilation_dir;
    for (; unit->n_paths < n_paths; unit->n_paths++) {
        size_t length = pk_cov_take_count(&c, "a path");
        struct pk_str path = {(const char *)pk_cursor_take(&c, length, 1, "a path"), length};
        if (c.failed) return false;
        if (version >= VERSION_WITH_DIRECTORY && unit->n_paths == 0) {
            if (directory.len == 0) directory = path;
        } else if (version >= VERSION_WITH_DIRECTORY && pk_cov_path_needs_directory(path, directory)) {
            if (directory.len > PK_COV_MAX_PATH_BYTES)
                return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a directory's path is too long");
            path = pk_cov_join_path(&r->joined, directory, path);
        }
        unit->paths[unit->n_paths] = pk_intern(&r->mappings->paths, path);
        if (r->joined.failure || unit->paths[unit->n_paths] == PK_NO_ID) return pk_fail_nomem(c.err);
    }
    *result = unit;
    return true;
}

/* ---- Functions ---- */

static bool read_part_paths(struct pk_cov_section_reader *r, struct pk_cursor c,
                            struct pk_cov_record *record) {
    size_t n_parts = pk_cov_take_count(&c, "a function's files");
    if (n_parts == 0) return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a function has no file");
    if (!pk_vec_reserve(&r->part_paths, n_parts)) return pk_fail_nomem(c.err);
    record->has_one_file = true;
    for (size_t i = 0; i < n_parts; i++) {
        uint64_t index = pk_cursor_uleb(&c, "a function's files");
        if (c.failed || !record->unit || index >= record->unit->n_paths)
            return pk_cursor_fail(&c, PK_ERR_MALFORMED, "damaged: a function's file has no path");
        r->part_paths.items[i] = record->unit->paths[index];
        record->has_one_file &= r->part_paths.items[i] == r->part_paths.items[0];
    }
    record->first_path = r->part_paths.items[0];
    record->files_hash =
        n_parts == 1 ? record->first_path : pk_hash_bytes(r->part_paths.items, n_parts * sizeof(uint32_t));
    return true;
}

/* Finds the record that makes the new one needless, or that the new one replaces. Else finds the last one of
 * the name, and returns false. */
static bool find_duplicate(const struct pk_cov_section_reader *r, const struct pk_cov_record *new,
                           size_t *index) {
    for (;;) {
        const struct pk_cov_record *old = &r->mappings->records.items[*index];
        bool has_same_code = old->hash == new->hash && old->is_stub == new->is_stub;
        if (has_same_code && old->files_hash == new->files_hash) return true;
        // Within one object, one name and hash have one set of counters, whatever the paths.
        if (*index >= r->first_record && (has_same_code || old->is_stub || new->is_stub)) return true;
        if (!old->next) return false;
        *index = old->next - 1;
    }
}

static bool keep_bytes(pk_cov_mappings *m, struct pk_cov_record *record) {
    record->bytes = pk_arena_copy(&m->arena, record->bytes, record->size, 1);
    return record->bytes != NULL;
}

/* False when memory is out. */
static bool store_record(struct pk_cov_section_reader *r, struct pk_cov_record *record) {
    pk_cov_mappings *m = r->mappings;
    uint64_t *first = pk_map_at(&m->by_name, record->name_hash);
    if (!first) return false;
    size_t index = *first - 1;
    if (*first && find_duplicate(r, record, &index)) {
        struct pk_cov_record *old = &m->records.items[index];
        if (old->is_stub && !record->is_stub) {
            if (!keep_bytes(m, record)) return false;
            record->next = old->next;
            record->has_namesake = old->has_namesake;
            *old = *record;
        }
    } else {
        if (m->records.count >= UINT32_MAX || !keep_bytes(m, record)) return false;
        record->has_namesake = *first != 0;
        if (!pk_vec_push(&m->records, *record)) return false;
        if (*first) {
            m->records.items[index].next = (uint32_t)m->records.count;
            m->records.items[index].has_namesake = true;
        } else {
            *first = m->records.count;
        }
        index = m->records.count - 1;
    }
    return pk_vec_push(&m->binaries.items[record->binary].records, (uint32_t)index);
}

/* `header` has FUNCTION_HEADER_BYTES, and the function's bytes come next in `c`. */
static bool add_function(struct pk_cov_section_reader *r, const uint8_t *header,
                         const struct pk_cov_unit *unit, struct pk_cursor *c) {
    struct pk_cov_record record = {.name_hash = pk_load64(header, c->swap),
                                   .size = pk_load32(header + 8, c->swap),
                                   .hash = pk_load64(header + 12, c->swap),
                                   .unit = unit,
                                   .binary = (uint32_t)r->mappings->binaries.count - 1};
    struct pk_cursor body = pk_cursor_part(c, record.size, "a function's mapping");
    if (c->failed) return false;
    if (record.size == 0) return true;
    record.bytes = body.bytes;
    if (!read_part_paths(r, body, &record)) return false;
    record.is_stub = record.hash == 0 && pk_cov_has_no_counters(&record);
    return store_record(r, &record) || pk_fail_nomem(c->err);
}

/* Moves past a function without checking it. False at the end. */
static bool skip_function(struct pk_cursor *c) {
    if (pk_cursor_left(c) < FUNCTION_HEADER_BYTES + 8) return false;
    uint64_t size = FUNCTION_HEADER_BYTES + UINT64_C(8) + pk_load32(c->bytes + c->pos + 8, c->swap);
    c->pos += PK_MIN(pk_round_up(size, 8), pk_cursor_left(c));
    return true;
}

/* Growing the tables step by step would take twice the memory. */
static bool reserve_functions(pk_cov_mappings *m, struct pk_cursor c) {
    size_t n = 0;
    while (skip_function(&c)) n++;
    if (m->records.count >= n) return true; // most may be there already
    return pk_vec_reserve(&m->records, n) && pk_map_reserve(&m->by_name, m->by_name.count + n);
}

static bool read_functions(struct pk_cov_section_reader *r, struct pk_cursor c) {
    if (!reserve_functions(r->mappings, c)) return pk_fail_nomem(c.err);
    struct pk_cursor ahead = c;
    for (size_t i = 0; i < PK_COV_PREFETCH_DISTANCE; i++) skip_function(&ahead);
    for (; pk_cursor_left(&c); skip_padding(&c)) {
        if (skip_function(&ahead) && pk_cursor_left(&ahead) >= 8)
            pk_map_prefetch(&r->mappings->by_name, pk_load64(ahead.bytes + ahead.pos, c.swap));
        // Linkers for Windows may pad with whole words of zeros.
        if (pk_cursor_left(&c) >= 8 && pk_load_le64(c.bytes + c.pos) == 0) {
            c.pos += 8;
            continue;
        }
        const uint8_t *header = pk_cursor_take(&c, FUNCTION_HEADER_BYTES + 8, 1, "a function's header");
        if (!header) return false;
        uint64_t unit = pk_map_get(&r->units, pk_load64(header + FUNCTION_HEADER_BYTES, c.swap));
        if (!add_function(r, header, (const struct pk_cov_unit *)(uintptr_t)unit, &c)) return false;
    }
    return true;
}

/* ---- Units ---- */

static bool read_unit(struct pk_cov_section_reader *r, struct pk_cursor *c) {
    uint32_t n_functions = pk_cursor_u32(c, "a unit's header");
    uint32_t paths_size = pk_cursor_u32(c, "a unit's header");
    uint32_t functions_size = pk_cursor_u32(c, "a unit's header");
    uint32_t version = pk_cursor_u32(c, "a unit's header") + 1;
    if (c->failed) return false;
    if (version < OLDEST_VERSION || version > NEWEST_VERSION)
        return pk_cursor_fail(c, PK_ERR_UNSUPPORTED,
                              "the coverage mapping's version, %u, is not one of %d to %d: the file is "
                              "damaged, or needs a newer profkit",
                              version, OLDEST_VERSION, NEWEST_VERSION);
    const uint8_t *headers = pk_cursor_take(c, n_functions, FUNCTION_HEADER_BYTES, "a unit's functions");
    struct pk_cursor paths = pk_cursor_part(c, paths_size, "the list of paths");
    struct pk_cursor functions = pk_cursor_part(c, functions_size, "a unit's functions");
    if (c->failed) return false;

    uint64_t key = pk_name_hash((struct pk_str){(const char *)paths.bytes, paths.size});
    const struct pk_cov_unit *unit = (const struct pk_cov_unit *)(uintptr_t)pk_map_get(&r->units, key);
    if (!unit) {
        if (!read_paths(r, paths, version, &unit)) return false;
        if (!pk_map_put(&r->units, key, (uintptr_t)unit)) return pk_fail_nomem(c->err);
    }
    for (size_t i = 0; i < n_functions; i++)
        if (!add_function(r, headers + i * FUNCTION_HEADER_BYTES, unit, &functions)) return false;
    return true;
}

static bool read_units(struct pk_cov_section_reader *r, struct pk_cursor c) {
    for (; pk_cursor_left(&c); skip_padding(&c))
        if (!read_unit(r, &c)) return false;
    return true;
}

/* ---- Names ---- */

/* They stay compressed until a report needs them. Binaries that link the same object share its chunk. */
static bool read_names(struct pk_cov_section_reader *r, struct pk_cursor c) {
    pk_cov_mappings *m = r->mappings;
    while (pk_cursor_left(&c) && c.bytes[c.pos] == 0) c.pos++;
    while (pk_cursor_left(&c)) {
        struct pk_name_chunk chunk;
        if (!pk_name_chunk_take(&c, &chunk)) return false;
        uint64_t key = pk_hash_bytes(chunk.whole.ptr, chunk.whole.len), known = pk_map_get(&r->chunks, key);
        if (known && pk_str_equal(m->name_chunks.items[known - 1].stored, chunk.whole)) continue;
        struct pk_cov_name_chunk copy = {pk_arena_copy_str(&m->arena, chunk.whole),
                                         (uint32_t)m->binaries.count - 1};
        if (!copy.stored.ptr || !pk_vec_push(&m->name_chunks, copy)) return pk_fail_nomem(c.err);
        if (!pk_map_put(&r->chunks, key, m->name_chunks.count)) return pk_fail_nomem(c.err);
    }
    return true;
}

/* ---- Objects ---- */

static const struct section_kind {
    enum pk_section_role role;
    bool (*read)(struct pk_cov_section_reader *r, struct pk_cursor c);
} section_kinds[] = {
    {PK_SECTION_COVERAGE_MAP, read_units},
    {PK_SECTION_COVERAGE_FUNCTIONS, read_functions},
    {PK_SECTION_PROFILE_NAMES, read_names},
    {PK_SECTION_CORRELATION_NAMES, read_names},
};

/* Without a reader, the sections are only fetched. */
static bool visit_sections(struct pk_cov_section_reader *r, struct pk_object *object, struct pk_error *err) {
    if (!pk_object_section(object, PK_SECTION_COVERAGE_MAP)) return true;
    for (const struct section_kind *kind = section_kinds; kind < section_kinds + PK_COUNT_OF(section_kinds);
         kind++) {
        const struct pk_section *section = NULL;
        while ((section = pk_object_next_section(object, kind->role, section))) {
            struct pk_cursor c = pk_object_section_cursor(object, section, err);
            if (c.failed) return false;
            if (r && !kind->read(r, c)) return pk_fail_in(err, object->path);
        }
    }
    return true;
}

bool pk_cov_fetch_sections(struct pk_object *object, struct pk_error *err) {
    return visit_sections(NULL, object, err);
}

bool pk_cov_read_sections(struct pk_cov_section_reader *reader, struct pk_object *object,
                          struct pk_error *err) {
    reader->first_record = reader->mappings->records.count;
    return visit_sections(reader, object, err);
}

void pk_cov_section_reader_deinit(struct pk_cov_section_reader *reader) {
    pk_map_deinit(&reader->units);
    pk_map_deinit(&reader->chunks);
    pk_buffer_deinit(&reader->inflated);
    pk_buffer_deinit(&reader->joined);
    pk_vec_deinit(&reader->part_paths);
}
