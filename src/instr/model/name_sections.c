/* A section is read twice. The first pass queues the chunks that the table has not met, for any thread to
 * learn. The second gathers each chunk's names. If the table lacks them, because the chunk is damaged or
 * memory is short, that pass learns the chunk itself, so every error is found in the section's order. */
#include "instr/model/name_sections.h"

#include "base/md5.h"
#include "base/name_chunks.h"
#include "base/parallel.h"
#include "base/str.h"

/* Past this, chunks are no longer remembered, so that memory does not follow the number of programs. */
#define MAX_REMEMBERED_CHUNK_BYTES ((size_t)128 << 20)

enum {
    PREFETCH_DISTANCE = 8,
    NAMES_PER_BATCH = 512,
    MIN_BYTES_PER_THREAD = 32 << 10, // inflating and hashing fewer takes little more than starting a thread
};

/* With the hash beside it, so that a search need not visit the name. */
struct listed_name {
    uint64_t hash;
    struct pk_name *name;
};

struct pk_known_chunk {
    struct pk_name_chunk chunk; /* its bytes are a copy */
    struct pk_known_chunk *next_queued;
    bool is_done;              /* the lock guards this, and the rest until it is set */
    struct listed_name *names; /* NULL if it could not be learnt */
    size_t n_names;
};

/* One thread's memory. */
struct reader {
    struct pk_name_table *table;
    PK_VEC(struct pk_known_chunk *) known; /* for the section's first chunks; NULL for one that is not kept */
    PK_VEC(struct listed_name) found;
    struct pk_buffer plain;
    pk_strs texts;
    PK_VEC(uint64_t) hashes;
};

static void deinit_reader(struct reader *r) {
    pk_vec_deinit(&r->known);
    pk_vec_deinit(&r->found);
    pk_buffer_deinit(&r->plain);
    pk_vec_deinit(&r->texts);
    pk_vec_deinit(&r->hashes);
}

/* Appends its names to `found`. */
static bool learn_chunk(struct reader *r, const struct pk_name_chunk *chunk, struct pk_error *err) {
    if (!pk_name_chunk_split(chunk, &r->plain, &r->texts, err)) return false;
    size_t n = r->texts.count;
    if (n == 0) return true;
    if (!pk_vec_reserve(&r->hashes, n) || !pk_vec_reserve(&r->found, n)) return pk_fail_nomem(err);
    pk_md5_many(pk_cpu_level(), r->texts.items, n, r->hashes.items);
    for (size_t first = 0; first < n; first += NAMES_PER_BATCH) {
        struct pk_name *names[NAMES_PER_BATCH];
        const uint64_t *hashes = r->hashes.items + first;
        size_t n_taken = PK_MIN(n - first, NAMES_PER_BATCH);
        if (!pk_name_table_add_all(r->table, r->texts.items + first, hashes, n_taken, names, err))
            return false;
        for (size_t i = 0; i < n_taken; i++)
            r->found.items[r->found.count++] = (struct listed_name){hashes[i], names[i]};
    }
    return true;
}

/* ---- The queue ---- */

/* The lock is held. It only saves work, so a lack of memory is no failure. */
static struct pk_known_chunk *enqueue(struct pk_name_table *table, struct pk_name_chunk chunk, uint64_t key) {
    size_t size = sizeof(struct pk_known_chunk) + chunk.whole.len;
    if (table->chunk_bytes + size > MAX_REMEMBERED_CHUNK_BYTES) return NULL;
    table->chunk_bytes += size;
    struct pk_known_chunk *known = pk_arena_array(&table->arena, struct pk_known_chunk, 1);
    const char *copy = pk_arena_copy_str(&table->arena, chunk.whole).ptr;
    if (!known || !copy || !pk_map_put(&table->chunks, key, (uintptr_t)known)) return NULL;
    chunk.data.ptr = copy + (chunk.data.ptr - chunk.whole.ptr);
    chunk.whole.ptr = copy;
    known->chunk = chunk;
    if (table->first_queued)
        table->last_queued->next_queued = known;
    else
        table->first_queued = known;
    return table->last_queued = known;
}

static struct pk_known_chunk *find_or_enqueue(struct pk_name_table *table, struct pk_name_chunk chunk) {
    uint64_t key = pk_hash_bytes(chunk.whole.ptr, chunk.whole.len);
    pk_os_lock(&table->lock);
    struct pk_known_chunk *known = (void *)(uintptr_t)pk_map_get(&table->chunks, key);
    bool is_new = !known;
    if (is_new) known = enqueue(table, chunk, key);
    pk_os_unlock(&table->lock);
    return is_new || pk_str_equal(known->chunk.whole, chunk.whole) ? known : NULL;
}

static void enqueue_section(struct reader *r, struct pk_cursor section) {
    struct pk_error ignored;
    section.err = &ignored;
    for (struct pk_name_chunk chunk; pk_cursor_left(&section) && pk_name_chunk_take(&section, &chunk);)
        if (!pk_vec_push(&r->known, find_or_enqueue(r->table, chunk))) return;
}

/* The lock is held, except during the work. The queue must not be empty. */
static void learn_first_queued(struct reader *r) {
    struct pk_name_table *table = r->table;
    struct pk_known_chunk *known = table->first_queued;
    table->first_queued = known->next_queued;
    bool has_room = table->chunk_bytes <= MAX_REMEMBERED_CHUNK_BYTES;
    pk_os_unlock(&table->lock);
    struct pk_error ignored;
    bool is_learnt = has_room && learn_chunk(r, &known->chunk, &ignored);
    pk_os_lock(&table->lock);
    if (is_learnt) {
        known->names = pk_arena_copy(&table->arena, r->found.items, r->found.count, sizeof *known->names);
        known->n_names = r->found.count;
        table->chunk_bytes += r->found.count * sizeof *known->names;
    }
    r->found.count = 0;
    known->is_done = true;
    pk_os_wake_all(&table->chunk_done);
}

void pk_name_table_help(struct pk_name_table *table) {
    if (!atomic_load_explicit(&table->first_queued, memory_order_relaxed)) return;
    struct reader r = {.table = table};
    pk_os_lock(&table->lock);
    while (table->first_queued) learn_first_queued(&r);
    pk_os_unlock(&table->lock);
    deinit_reader(&r);
}

static void help_step(void *table, size_t step, unsigned worker) {
    (void)step, (void)worker;
    pk_name_table_help(table);
}

/* Works on the queue until the section's chunks are done. */
static void await_chunks(struct reader *r) {
    struct pk_name_table *table = r->table;
    pk_os_lock(&table->lock);
    for (size_t i = 0; i < r->known.count;) {
        if (!r->known.items[i] || r->known.items[i]->is_done)
            i++;
        else if (table->first_queued)
            learn_first_queued(r);
        else
            pk_os_wait(&table->chunk_done, &table->lock);
    }
    pk_os_unlock(&table->lock);
}

/* ---- Finding the records' names ---- */

static bool gather_names(struct reader *r, struct pk_cursor section) {
    for (size_t i = 0; pk_cursor_left(&section); i++) {
        struct pk_name_chunk chunk;
        if (!pk_name_chunk_take(&section, &chunk)) return false;
        const struct pk_known_chunk *known = i < r->known.count ? r->known.items[i] : NULL;
        if (!known || !known->names) {
            if (!learn_chunk(r, &chunk, section.err)) return false;
            continue;
        }
        if (!pk_vec_reserve(&r->found, known->n_names)) return pk_fail_nomem(section.err);
        for (size_t at = 0; at < known->n_names; at++) r->found.items[r->found.count++] = known->names[at];
    }
    return true;
}

/* Compilers and linkers keep records and names in step, though the names repeat those of merged functions.
 * Returns how many records it could match so. */
static size_t match_in_order(const struct reader *r, const uint8_t *hashes, size_t stride, bool swap,
                             size_t n, struct pk_name **names) {
    size_t n_matched = 0;
    for (size_t i = 0; i < r->found.count && n_matched < n; i++)
        if (r->found.items[i].hash == pk_load64(hashes + n_matched * stride, swap))
            names[n_matched++] = r->found.items[i].name;
    return n_matched;
}

/* Finds each record's name among those of its own section. The table may know the name from another file, but
 * whether this file is sound must not depend on the other inputs. */
static void match_hashes(struct reader *r, const uint8_t *hashes, size_t stride, bool swap, size_t n,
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

    struct reader r = {.table = table};
    enqueue_section(&r, section);
    size_t n_useful = PK_MIN(r.known.count, section.size / MIN_BYTES_PER_THREAD + 1);
    unsigned n_threads = pk_thread_count(1 + table->n_spare_threads, n_useful);
    if (n_threads > 1) pk_parallel_for(n_threads, n_threads, help_step, table);
    await_chunks(&r);
    bool ok = gather_names(&r, section);
    if (ok) match_hashes(&r, hashes, stride, section.swap, n, names);
    deinit_reader(&r);
    return ok;
}
