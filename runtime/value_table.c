/* A hash table for each value site, in memory that grows as sites are hit.
 *
 * A profile holds at most 255 entries for a site. Beyond that, values compete by the Space-Saving rule: a
 * newcomer replaces the lowest-ranked value and starts from its rank, so two hot newcomers do not keep
 * evicting each other. Only real hits are reported. Those of evicted values go to the site's `other` entry,
 * so that the total stays exact. */
#include "value_table.h"

#include "core/value_block.h"

#include <stdlib.h>

enum {
    FIRST_CHUNK_SIZE = 256 * 1024,
    MAX_CHUNKS = 14
};

PK_RT_HOT struct pk_rt_value_index pk_rt_value_index;
PK_RT_HOT uint64_t pk_rt_no_mirror;

/* At the start of the first chunk. The kernel zeroes all chunks in a forked child. */
struct arena {
    bool is_ours;
    struct pk_rt_function *functions;
};

PK_RT_HOT static struct pk_rt_span chunks[MAX_CHUNKS];
PK_RT_HOT static size_t n_chunks, used_in_last_chunk;
PK_RT_HOT static struct arena *arena;
PK_RT_HOT static bool keeps_index_at_fork;
static uint32_t max_values = PK_RT_MAX_SITE_ENTRIES - 1;

static bool add_chunk(size_t size) {
    uint8_t *pages = n_chunks < MAX_CHUNKS ? pk_rt_pages_new(size) : NULL;
    if (!pages) return false;
    bool is_wiped = pk_rt_sys_madvise(pages, size, MADV_WIPEONFORK) == 0;
    if (!n_chunks) keeps_index_at_fork = !is_wiped;
    chunks[n_chunks++] = (struct pk_rt_span){pages, size};
    used_in_last_chunk = 0;
    return true;
}

static void *allocate(size_t size) {
    size = pk_rt_round_up(size, 8);
    size_t last_size = chunks[n_chunks - 1].size;
    if (size > last_size - used_in_last_chunk && !add_chunk(2 * last_size + size)) return NULL;
    used_in_last_chunk += size;
    return chunks[n_chunks - 1].start + used_in_last_chunk - size;
}

static size_t index_size(void) {
    return ((pk_rt_module.records.size >> PK_RT_RECORD_SHIFT) + 1) * sizeof(struct pk_rt_function *);
}

static void begin_arena(void) {
    used_in_last_chunk = 0;
    arena = allocate(sizeof *arena);
    arena->is_ours = true;
    pk_rt_value_index.functions = allocate(index_size());
}

/* Each mapping makes every fork slower, so a module without value sites gets none. But to be sure of that in
 * a large one would cost more. */
static bool may_have_sites(void) {
    enum {
        MOST_RECORDS_TO_CHECK = 4096
    };
    return pk_rt_module.n_records > MOST_RECORDS_TO_CHECK || pk_rt_module_totals()->n_sites;
}

bool pk_rt_tables_start(void) {
    if (!may_have_sites()) return true;
    uint64_t limit = pk_rt_number(getenv("LLVM_VP_MAX_NUM_VALS_PER_SITE"));
    if (limit) max_values = (uint32_t)pk_rt_min(limit, max_values);
    if (!add_chunk(index_size() + FIRST_CHUNK_SIZE)) return false;
    begin_arena();
    pk_rt_value_index.is_single_threaded = pk_rt_single_thread_flag();
    pk_rt_value_index.records = (uintptr_t)pk_rt_module.records.start;
    __atomic_store_n(&pk_rt_value_index.records_size, pk_rt_module.records.size, __ATOMIC_RELEASE);
    return true;
}

bool pk_rt_tables_are_wiped_by_fork(void) {
    return !keeps_index_at_fork;
}

void pk_rt_tables_ignore_hits(void) {
    __atomic_store_n(&pk_rt_value_index.records_size, 0, __ATOMIC_RELEASE);
}

void pk_rt_tables_stop(void) {
    pk_rt_tables_ignore_hits();
    arena = NULL;
    // Another thread may be in the middle of a hit. That is safe with zeros, but not with a hole.
    for (; n_chunks; n_chunks--) {
        struct pk_rt_span chunk = chunks[n_chunks - 1];
        if (*pk_rt_single_thread_flag())
            pk_rt_pages_free(chunk.start, chunk.size);
        else
            pk_rt_sys_madvise(chunk.start, chunk.size, MADV_DONTNEED);
    }
}

void pk_rt_tables_disown(void) {
    if (!arena) return;
    // The kernel has usually wiped it. Reading first would take one more page fault.
    if (__atomic_exchange_n(&arena->is_ours, false, __ATOMIC_RELAXED))
        memset(chunks[0].start, 0, chunks[0].size);
    arena->is_ours = true;
    // New tables go after the parent's, which an interrupted hit may yet write to. But not without end.
    if (n_chunks < MAX_CHUNKS / 2) return;
    n_chunks = 1; // the others are empty now, and freeing them would take system calls
    begin_arena();
}

struct pk_rt_function *pk_rt_functions(void) {
    return arena ? arena->functions : NULL;
}

static struct pk_rt_function **function_slot(size_t record) {
    return &pk_rt_value_index.functions[record * pk_rt_module.record->size >> PK_RT_RECORD_SHIFT];
}

struct pk_rt_function *pk_rt_function_find(size_t record) {
    return arena ? *function_slot(record) : NULL;
}

struct pk_rt_function *pk_rt_function_new(size_t record) {
    if (!arena) return NULL;
    uint32_t n_sites = pk_rt_record_all_sites(pk_rt_record(record));
    struct pk_rt_function *function = allocate(sizeof *function + n_sites * sizeof *function->sites);
    if (!function) return NULL;
    function->record = (uint32_t)record;
    function->n_sites = n_sites;
    function->next = arena->functions;
    arena->functions = function;
    __atomic_store_n(function_slot(record), function, __ATOMIC_RELEASE);
    return function;
}

static struct pk_rt_entry *append_entry(struct pk_rt_function *function, struct pk_rt_site *site,
                                        uint64_t value) {
    struct pk_rt_entry *entry = site->first ? allocate(sizeof *entry) : &site->room_for_first;
    if (!entry) return NULL;
    entry->value = value;
    entry->owner = pk_rt_this_thread();
    struct pk_rt_entry **link = &site->first;
    while (*link) link = &(*link)->next;
    __atomic_store_n(link, entry, __ATOMIC_RELEASE);
    function->n_entries++;
    return entry;
}

struct pk_rt_entry *pk_rt_site_other(struct pk_rt_function *function, uint32_t index) {
    struct pk_rt_site *site = &function->sites[index];
    if (!site->other) site->other = append_entry(function, site, 0);
    return site->other;
}

static void insert(struct pk_rt_table *table, struct pk_rt_entry *entry) {
    size_t i = pk_rt_hash_slot(entry->value, table->n_slots);
    while (table->slots[i]) i = (i + 1) & (table->n_slots - 1);
    __atomic_store_n(&table->slots[i], entry, __ATOMIC_RELEASE);
}

static void insert_all(struct pk_rt_table *table, const struct pk_rt_site *site) {
    for (struct pk_rt_entry *entry = site->first; entry; entry = entry->next)
        if (entry != site->other) insert(table, entry);
}

static bool make_room(struct pk_rt_site *site) {
    uint32_t n_slots = site->table ? site->table->n_slots : 0;
    if (4 * (site->n_values + 1) <= n_slots) return true;
    n_slots = n_slots ? 4 * n_slots : 4;
    struct pk_rt_table *table = allocate(sizeof *table + n_slots * sizeof *table->slots);
    if (!table) return false;
    table->n_slots = n_slots;
    insert_all(table, site);
    __atomic_store_n(&site->table, table, __ATOMIC_RELEASE);
    return true;
}

static uint64_t rank(const struct pk_rt_entry *entry) {
    return pk_rt_entry_count(entry) + entry->head_start;
}

/* Gives the lowest-ranked entry to `value`. A thread that has just looked up the old value may yet add
 * its one hit to the new. A thread that misses while the table is refilled waits for the lock. */
static struct pk_rt_entry *evict_for(struct pk_rt_site *site, uint64_t value, enum pk_rt_eviction *eviction) {
    struct pk_rt_entry *victim = NULL, *other = site->other;
    for (struct pk_rt_entry *entry = site->first; entry; entry = entry->next)
        if (entry != other && (!victim || rank(entry) < rank(victim))) victim = entry;
    if (!victim) return other;
    *eviction = victim->base ? PK_RT_PERMANENT_EVICTED : PK_RT_UNSAVED_EVICTED;
    for (uint32_t i = 0; i < site->table->n_slots; i++)
        __atomic_store_n(&site->table->slots[i], NULL, __ATOMIC_RELAXED);
    uint64_t count = pk_rt_entry_count(victim);
    pk_rt_entry_add(victim, -count);
    pk_rt_entry_add(other, count);
    other->base += victim->base;
    other->saved += victim->saved;
    victim->head_start += count;
    victim->base = victim->saved = 0;
    __atomic_store_n(&victim->value, value, __ATOMIC_RELAXED);
    insert_all(site->table, site);
    return victim;
}

/* Evicting is slow, so a site that never settles tries only some of its misses. A hot value soon gets in.
 * The choice is pseudo-random so that it cannot fall in step with a loop. */
static bool should_evict(uint64_t miss) {
    enum {
        ALWAYS_FOR = 4096,
        THEN_ONE_IN = 256
    };
    return miss <= ALWAYS_FOR || pk_rt_hash_slot(miss * miss, THEN_ONE_IN) == 0;
}

struct pk_rt_entry *pk_rt_site_overflow(struct pk_rt_site *site, uint64_t value) {
    uint32_t miss = __atomic_load_n(&site->n_misses, __ATOMIC_RELAXED) + 1;
    if (should_evict(miss)) return NULL; // as for any site that has not been full for long
    // The lock's owner may be refilling the table.
    const struct pk_rt_table *table = __atomic_load_n(&site->table, __ATOMIC_ACQUIRE);
    if (!table || pk_rt_is_locked(&pk_rt_state_lock)) return NULL;
    if (pk_rt_table_find(table, value) || pk_rt_is_locked(&pk_rt_state_lock)) return NULL;
    __atomic_store_n(&site->n_misses, miss, __ATOMIC_RELAXED);
    return site->other;
}

struct pk_rt_entry *pk_rt_site_entry(struct pk_rt_function *function, uint32_t index, uint64_t value,
                                     enum pk_rt_eviction *eviction) {
    struct pk_rt_site *site = &function->sites[index];
    struct pk_rt_entry *entry = site->table ? pk_rt_table_find(site->table, value) : NULL;
    if (entry) return entry;
    // A size has no "other", since every number means something; and there are only 22 buckets.
    bool is_size = pk_rt_site_kind(pk_rt_record(function->record), index) == PK_RT_MEMOP_SIZE;
    if (site->n_values < (is_size ? PK_RT_MAX_SITE_ENTRIES : max_values)) {
        entry = make_room(site) ? append_entry(function, site, value) : NULL;
        if (!entry) return NULL;
        site->n_values++;
        insert(site->table, entry);
        return entry;
    }
    if (is_size || !pk_rt_site_other(function, index)) return NULL;
    if (!should_evict(++site->n_misses)) return site->other;
    return evict_for(site, value, eviction);
}
