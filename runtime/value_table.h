/* The values seen at each site, in memory. Except for the two hit functions, all this needs the lock. */
#ifndef PK_RT_VALUE_TABLE_H
#define PK_RT_VALUE_TABLE_H

#include "layout.h"

#include <pthread.h>

#pragma GCC visibility push(hidden)

/* Entries never move, so a thread may go on counting in one whatever the others do. */
struct pk_rt_entry {
    uint64_t value;
    /* The count is the sum of two parts. The thread that made the entry is the only one to change the first,
     * and so needs no atomic instruction. Everything else goes to the second, which may wrap below zero. */
    uintptr_t owner;
    uint64_t by_owner, by_others;
    /* Where the file has the count, as a distance from pk_rt_no_mirror. A hit that a signal's handler has
     * interrupted by a fork goes on with a zeroed entry. */
    uintptr_t mirror;
    uint64_t next_sync;       /* the count at which a hit takes the slow path to bring the file up to date */
    struct pk_rt_entry *next; /* in order of first sight */
    uint64_t base, saved;     /* as in counts/shares.h */
    uint64_t exported;        /* what the last export held */
    uint64_t head_start;      /* added to the count when choosing whom to evict */
};

/* Open addressing, at most a quarter full. A larger table replaces it; the old one stays readable. */
struct pk_rt_table {
    uint32_t n_slots;
    struct pk_rt_entry *slots[];
};

struct pk_rt_site {
    struct pk_rt_entry room_for_first; /* most hits are on the first, and find it without a further load */
    struct pk_rt_table *table;
    struct pk_rt_entry *first;
    struct pk_rt_entry *other; /* hits on targets without an entry; listed, but not in the table */
    uint32_t n_values, n_misses;
    uint64_t padding; /* to a power of two, for quick indexing */
};

struct pk_rt_function {
    struct pk_rt_function *next;
    uint32_t record, n_sites, n_entries;
    uint32_t n_postponed;  /* reasons to rewrite its block since it was last written */
    uint64_t least_wanted; /* below this count, an entry cannot win a place in a full block */
    struct pk_rt_site sites[];
};

extern uint64_t pk_rt_no_mirror;

/* Records are at least this far apart, so their offset shifted by it is a unique index. */
enum {
    PK_RT_RECORD_SHIFT = 5
};

/* What a hit reads. While `records_size` is 0, every hit takes the slow path. */
struct pk_rt_value_index {
    uintptr_t records, records_size;
    struct pk_rt_function **functions;
    const char *is_single_threaded;
    /* Set from before the reading of a mirror's address until after the store to it. A signal's handler that
     * finds it set moves the file away from that address; see pk_rt_output_evade_store. */
    unsigned is_storing; /* a whole word is quicker */
};

extern struct pk_rt_value_index pk_rt_value_index;

bool pk_rt_tables_start(void);
/* If not, a child's hits go into its parent's file until it has disowned the tables. */
bool pk_rt_tables_are_wiped_by_fork(void);
void pk_rt_tables_ignore_hits(void);
/* The same, and frees their memory. */
void pk_rt_tables_stop(void);
/* In a forked child: forgets the parent's values. */
void pk_rt_tables_disown(void);

/* The functions that have been hit. */
struct pk_rt_function *pk_rt_functions(void);
struct pk_rt_function *pk_rt_function_find(size_t record);
/* NULL if there is no memory. */
struct pk_rt_function *pk_rt_function_new(size_t record);

enum pk_rt_eviction {
    PK_RT_NOBODY_EVICTED,
    PK_RT_UNSAVED_EVICTED,
    PK_RT_PERMANENT_EVICTED
};

/* The entry in which to count `value`: its own, or the site's `other`. NULL if there is no memory.
 * Sets `*eviction` if the entry was another value's until now. */
struct pk_rt_entry *pk_rt_site_entry(struct pk_rt_function *function, uint32_t index, uint64_t value,
                                     enum pk_rt_eviction *eviction);
/* Needs no lock. The site's `other` if it is certain that this hit belongs there, or NULL. */
struct pk_rt_entry *pk_rt_site_overflow(struct pk_rt_site *site, uint64_t value);
struct pk_rt_entry *pk_rt_site_other(struct pk_rt_function *function, uint32_t index);

static inline uint64_t *pk_rt_mirror_at(uintptr_t distance) {
    return (uint64_t *)((uintptr_t)&pk_rt_no_mirror + distance);
}

static inline uint64_t *pk_rt_mirror_of(const struct pk_rt_entry *entry) {
    return pk_rt_mirror_at(entry->mirror);
}

/* Returns the entry's `mirror`. The caller stores the count there, and then calls the second. */
static inline uintptr_t pk_rt_store_begin(const struct pk_rt_entry *entry) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    pk_rt_value_index.is_storing = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    uintptr_t mirror = entry->mirror;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return mirror;
}

static inline void pk_rt_store_end(bool has_interrupted_another) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    pk_rt_value_index.is_storing = has_interrupted_another;
}

static inline uint64_t pk_rt_entry_count(const struct pk_rt_entry *entry) {
    return __atomic_load_n(&entry->by_owner, __ATOMIC_RELAXED) +
           __atomic_load_n(&entry->by_others, __ATOMIC_RELAXED);
}

static inline void pk_rt_entry_add(struct pk_rt_entry *entry, uint64_t count) {
    __atomic_fetch_add(&entry->by_others, count, __ATOMIC_RELAXED);
}

/* A number that no other living thread has. */
static inline uintptr_t pk_rt_this_thread(void) {
#if defined(__x86_64__)
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
#elif defined(__aarch64__)
    return (uintptr_t)__builtin_thread_pointer();
#else
    return (uintptr_t)pthread_self();
#endif
}

static inline struct pk_rt_entry *pk_rt_table_find(const struct pk_rt_table *table, uint64_t value) {
    uint32_t n_slots = table->n_slots;
    for (size_t i = pk_rt_hash_slot(value, n_slots);; i = (i + 1) & (n_slots - 1)) {
        struct pk_rt_entry *entry = __atomic_load_n(&table->slots[i], __ATOMIC_ACQUIRE);
        if (__builtin_expect(!entry || __atomic_load_n(&entry->value, __ATOMIC_RELAXED) == value, 1))
            return entry;
    }
}

#pragma GCC visibility pop
#endif
