#include "instr/model/name_table.h"

#include "base/md5.h"
#include "base/name_chunks.h"
#include "base/str.h"

/* Past this, chunks are no longer remembered, so that memory does not follow the number of programs. */
#define MAX_REMEMBERED_CHUNK_BYTES ((size_t)128 << 20)

enum {
    PREFETCH_DISTANCE = 8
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

/* One call of pk_name_table_resolve. */
struct section_reader {
    struct pk_name_table *table;
    PK_VEC(struct listed_name) found;
    struct pk_buffer plain;
    pk_strs texts;
    PK_VEC(uint64_t) hashes;
    PK_VEC(struct pk_name *) names;
    struct pk_error *err;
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

static bool learn_chunk(struct section_reader *r, const struct pk_name_chunk *chunk, uint64_t key) {
    if (!pk_name_chunk_split(chunk, &r->plain, &r->texts, r->err)) return false;
    size_t n = r->texts.count;
    if (n == 0) return true;
    if (!pk_vec_reserve(&r->hashes, n) || !pk_vec_reserve(&r->names, n) || !pk_vec_reserve(&r->found, n))
        return pk_fail_nomem(r->err);
    pk_md5_many(pk_cpu_level(), r->texts.items, n, r->hashes.items);

    struct listed_name *listed = r->found.items + r->found.count;
    pk_os_lock(&r->table->lock);
    bool ok = pk_name_table_add_all(r->table, r->texts.items, r->hashes.items, n, r->names.items, r->err);
    for (size_t i = 0; ok && i < n; i++)
        listed[i] = (struct listed_name){r->hashes.items[i], r->names.items[i]};
    if (ok) remember_chunk(r->table, key, chunk->whole, listed, n);
    pk_os_unlock(&r->table->lock);
    r->found.count += n;
    return ok;
}

static bool read_chunk(struct section_reader *r, struct pk_cursor *section) {
    struct pk_name_chunk chunk;
    if (!pk_name_chunk_take(section, &chunk)) return false;
    uint64_t key = pk_hash_bytes(chunk.whole.ptr, chunk.whole.len);
    const struct known_chunk *known = find_chunk(r->table, key, chunk.whole);
    if (!known) return learn_chunk(r, &chunk, key);
    if (!pk_vec_reserve(&r->found, known->n_names)) return pk_fail_nomem(r->err);
    for (size_t i = 0; i < known->n_names; i++) r->found.items[r->found.count++] = known->names[i];
    return true;
}

/* Compilers and linkers keep records and names in step, though the names repeat those of merged functions.
 * Returns how many records it could match so. */
static size_t match_in_order(const struct section_reader *r, const uint8_t *hashes, size_t stride, bool swap,
                             size_t n, struct pk_name **names) {
    size_t n_matched = 0;
    for (size_t i = 0; i < r->found.count && n_matched < n; i++)
        if (r->found.items[i].hash == pk_load64(hashes + n_matched * stride, swap))
            names[n_matched++] = r->found.items[i].name;
    return n_matched;
}

/* Finds each record's name among those of its own section. The table may know the name from another file, but
 * whether this file is sound must not depend on the other inputs. */
static void match_hashes(struct section_reader *r, const uint8_t *hashes, size_t stride, bool swap, size_t n,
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
    struct section_reader r = {.table = table, .err = section.err};
    pk_os_lock(&table->lock);
    bool ok = pk_map_reserve(&table->by_hash, n) || pk_fail_nomem(r.err);
    pk_os_unlock(&table->lock);
    while (ok && pk_cursor_left(&section)) ok = read_chunk(&r, &section);
    if (ok) match_hashes(&r, hashes, stride, section.swap, n, names);
    pk_vec_deinit(&r.found);
    pk_buffer_deinit(&r.plain);
    pk_vec_deinit(&r.texts);
    pk_vec_deinit(&r.hashes);
    pk_vec_deinit(&r.names);
    return ok;
}

void pk_name_table_deinit(struct pk_name_table *table) {
    pk_map_deinit(&table->by_hash);
    pk_map_deinit(&table->chunks);
    pk_arena_deinit(&table->arena);
}
