#include "instr/model/name_table.h"

#include "base/md5.h"
#include "base/name_chunks.h"
#include "base/parallel.h"
#include "base/str.h"

/* Past this, chunks are no longer remembered, so that memory does not follow the number of programs. */
#define MAX_REMEMBERED_CHUNK_BYTES ((size_t)128 << 20)

enum {
    PREFETCH_DISTANCE = 8,
    MIN_PART_BYTES = 32 << 10, // inflating and hashing fewer takes little more than starting a thread
    MAX_PARTS = 64,
};

/* With the hash beside it, so that a search need not visit the name. */
struct listed_name {
    uint64_t hash;
    struct pk_name *name;
};

struct known_chunk {
    struct pk_str whole;
    size_t n_names;
    struct listed_name names[];
};

/* Reads a run of a section's chunks. Each thread has its own. */
struct part_reader {
    struct pk_name_table *table;
    struct pk_cursor chunks;
    PK_VEC(struct listed_name) found;
    struct pk_buffer plain;
    pk_strs texts;
    PK_VEC(uint64_t) hashes;
    PK_VEC(struct pk_name *) names;
    bool ok;
    struct pk_error err;
};

struct pk_name *pk_name_table_add(struct pk_name_table *table, struct pk_str text, uint64_t hash,
                                  struct pk_error *err) {
    struct pk_name *name = pk_name_table_find(table, hash);
    if (name) {
        if (pk_str_equal(pk_name_text(name), text)) return name;
        pk_error_set(err, PK_ERR_INCOMPATIBLE,
                     "'%s' and '%s' have the same MD5, so no profile can tell them apart; rename one",
                     pk_excerpt(text).text, pk_excerpt(pk_name_text(name)).text);
        return NULL;
    }
    name = text.len < UINT32_MAX
               ? pk_arena_alloc(&table->arena, 1, offsetof(struct pk_name, text) + text.len + 4)
               : NULL;
    if (!name || !pk_map_put(&table->by_hash, hash, (uintptr_t)name)) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    name->hash = hash;
    name->length = (uint32_t)text.len;
    memcpy(name->text, text.ptr, text.len);
    return name;
}

bool pk_name_table_add_all(struct pk_name_table *table, const struct pk_str *texts, const uint64_t *hashes,
                           size_t n, struct pk_name **names, struct pk_error *err) {
    for (size_t i = 0; i < n; i++) {
        if (i + PREFETCH_DISTANCE < n) pk_map_prefetch(&table->by_hash, hashes[i + PREFETCH_DISTANCE]);
        if (!(names[i] = pk_name_table_add(table, texts[i], hashes[i], err))) return false;
    }
    return true;
}

static const struct known_chunk *find_chunk(struct pk_name_table *table, uint64_t key, struct pk_str whole) {
    pk_os_lock(&table->lock);
    const struct known_chunk *known = (const void *)(uintptr_t)pk_map_get(&table->chunks, key);
    pk_os_unlock(&table->lock);
    return known && pk_str_equal(known->whole, whole) ? known : NULL;
}

/* It only saves work, so a lack of memory is no failure. */
static void remember_chunk(struct pk_name_table *table, uint64_t key, struct pk_str whole,
                           const struct listed_name *names, size_t n_names) {
    size_t size = sizeof(struct known_chunk) + n_names * sizeof *names;
    if (table->chunk_bytes + size + whole.len > MAX_REMEMBERED_CHUNK_BYTES) return;
    table->chunk_bytes += size + whole.len;
    struct known_chunk *known = pk_arena_alloc(&table->arena, 1, size);
    if (!known || !(known->whole = pk_arena_copy_str(&table->arena, whole)).ptr) return;
    known->n_names = n_names;
    memcpy(known->names, names, n_names * sizeof *names);
    pk_map_put(&table->chunks, key, (uintptr_t)known);
}

static bool learn_chunk(struct part_reader *r, const struct pk_name_chunk *chunk, uint64_t key) {
    if (!pk_name_chunk_split(chunk, &r->plain, &r->texts, &r->err)) return false;
    size_t n = r->texts.count;
    if (n == 0) return true;
    if (!pk_vec_reserve(&r->hashes, n) || !pk_vec_reserve(&r->names, n) || !pk_vec_reserve(&r->found, n))
        return pk_fail_nomem(&r->err);
    pk_md5_many(pk_cpu_level(), r->texts.items, n, r->hashes.items);

    struct listed_name *listed = r->found.items + r->found.count;
    pk_os_lock(&r->table->lock);
    bool ok = pk_name_table_add_all(r->table, r->texts.items, r->hashes.items, n, r->names.items, &r->err);
    for (size_t i = 0; ok && i < n; i++)
        listed[i] = (struct listed_name){r->hashes.items[i], r->names.items[i]};
    if (ok) remember_chunk(r->table, key, chunk->whole, listed, n);
    pk_os_unlock(&r->table->lock);
    r->found.count += n;
    return ok;
}

static bool read_chunk(struct part_reader *r) {
    struct pk_name_chunk chunk;
    if (!pk_name_chunk_take(&r->chunks, &chunk)) return false;
    uint64_t key = pk_hash_bytes(chunk.whole.ptr, chunk.whole.len);
    const struct known_chunk *known = find_chunk(r->table, key, chunk.whole);
    if (!known) return learn_chunk(r, &chunk, key);
    if (!pk_vec_reserve(&r->found, known->n_names)) return pk_fail_nomem(&r->err);
    for (size_t i = 0; i < known->n_names; i++) r->found.items[r->found.count++] = known->names[i];
    return true;
}

static void read_part(void *parts, size_t index, unsigned worker) {
    (void)worker;
    struct part_reader *r = (struct part_reader *)parts + index;
    r->chunks.err = &r->err;
    r->ok = true;
    while (r->ok && pk_cursor_left(&r->chunks)) r->ok = read_chunk(r);
    pk_buffer_deinit(&r->plain);
    pk_vec_deinit(&r->texts);
    pk_vec_deinit(&r->hashes);
    pk_vec_deinit(&r->names);
}

/* Gives each part about as many bytes, in whole chunks. A damaged chunk is left for the reader of its part to
 * report. */
static void divide_section(struct pk_cursor section, struct part_reader *parts, size_t n_parts) {
    struct pk_error ignored;
    section.err = &ignored;
    for (size_t i = 0; i < n_parts; i++) {
        parts[i].chunks = section;
        if (i + 1 == n_parts) return;
        while (section.pos < section.size / n_parts * (i + 1))
            if (!pk_name_chunk_take(&section, &(struct pk_name_chunk){0})) return;
        parts[i].chunks.size = section.pos;
    }
}

/* Leaves all the names that were found with the first part. */
static bool join_parts(struct part_reader *parts, size_t n_parts, struct pk_error *err) {
    for (size_t i = 0; i < n_parts; i++) {
        if (!parts[i].ok) {
            *err = parts[i].err;
            return false;
        }
        if (i == 0) continue;
        if (!pk_vec_reserve(&parts->found, parts[i].found.count)) return pk_fail_nomem(err);
        for (size_t at = 0; at < parts[i].found.count; at++)
            parts->found.items[parts->found.count++] = parts[i].found.items[at];
    }
    return true;
}

/* Compilers and linkers keep records and names in step, though the names repeat those of merged functions.
 * Returns how many records it could match so. */
static size_t match_in_order(const struct part_reader *r, const uint8_t *hashes, size_t stride, bool swap,
                             size_t n, struct pk_name **names) {
    size_t n_matched = 0;
    for (size_t i = 0; i < r->found.count && n_matched < n; i++)
        if (r->found.items[i].hash == pk_load64(hashes + n_matched * stride, swap))
            names[n_matched++] = r->found.items[i].name;
    return n_matched;
}

/* Finds each record's name among those of its own section. The table may know the name from another file, but
 * whether this file is sound must not depend on the other inputs. */
static void match_hashes(struct part_reader *r, const uint8_t *hashes, size_t stride, bool swap, size_t n,
                         struct pk_name **names) {
    size_t n_matched = match_in_order(r, hashes, stride, swap, n, names);
    if (n_matched == n) return;
    pk_os_lock(&r->table->lock);
    uint32_t mark = ++r->table->n_sections;
    for (size_t i = 0; i < r->found.count; i++) r->found.items[i].name->section_mark = mark;
    for (size_t i = n_matched; i < n; i++) {
        if (i + PREFETCH_DISTANCE < n)
            pk_map_prefetch(&r->table->by_hash, pk_load64(hashes + (i + PREFETCH_DISTANCE) * stride, swap));
        struct pk_name *name = pk_name_table_find(r->table, pk_load64(hashes + i * stride, swap));
        names[i] = name && name->section_mark == mark ? name : NULL;
    }
    pk_os_unlock(&r->table->lock);
}

bool pk_name_table_resolve(struct pk_name_table *table, struct pk_cursor section, const uint8_t *hashes,
                           size_t stride, size_t n, struct pk_name **names) {
    pk_os_lock(&table->lock);
    bool has_room = pk_map_reserve(&table->by_hash, n);
    pk_os_unlock(&table->lock);
    if (!has_room) return pk_fail_nomem(section.err);

    size_t n_parts = table->n_spare_threads ? PK_MIN(section.size / MIN_PART_BYTES + 1, MAX_PARTS) : 1;
    struct part_reader *parts = calloc(n_parts, sizeof *parts);
    if (!parts) return pk_fail_nomem(section.err);
    for (size_t i = 0; i < n_parts; i++) parts[i].table = table;
    divide_section(section, parts, n_parts);
    pk_parallel_for(1 + table->n_spare_threads, n_parts, read_part, parts);
    bool ok = join_parts(parts, n_parts, section.err);
    if (ok) match_hashes(parts, hashes, stride, section.swap, n, names);
    for (size_t i = 0; i < n_parts; i++) pk_vec_deinit(&parts[i].found);
    free(parts);
    return ok;
}

void pk_name_table_deinit(struct pk_name_table *table) {
    pk_map_deinit(&table->by_hash);
    pk_map_deinit(&table->chunks);
    pk_arena_deinit(&table->arena);
}
