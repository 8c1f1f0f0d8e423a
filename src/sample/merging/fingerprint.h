/* A table from texts to numbers that never looks at the text it stored, so that a lookup costs one cache miss
 * and not three. Texts are told apart by 96 bits of hash; compilers tell names apart by 64.
 *
 * One thread at a time may add to a table while any others look things up. They may miss the newest entries.
 * A zeroed struct is empty. */
#ifndef PK_SAMPLE_MERGING_FINGERPRINT_H
#define PK_SAMPLE_MERGING_FINGERPRINT_H

#include "base/intern.h"

struct pk_fingerprint {
    uint64_t high;
    uint32_t low;
};

struct pk_fingerprint_slot {
    uint64_t high;
    uint32_t low;
    uint32_t number_plus_1; /* stored last; zero marks a free slot */
};

struct pk_fingerprint_slots {
    struct pk_fingerprint_slots *outgrown; /* kept, as a thread may still be reading them */
    size_t capacity;
    struct pk_fingerprint_slot items[];
};

struct pk_fingerprint_table {
    struct pk_fingerprint_slots *slots;
    char own_cache_line[64];
    size_t count;
};

struct pk_fingerprint pk_fingerprint_of(struct pk_str text);
/* Of a call stack, from that of its callers, which is zero for the first frame. */
struct pk_fingerprint pk_fingerprint_of_call(struct pk_fingerprint callers, uint64_t site,
                                             struct pk_fingerprint callee);

static inline struct pk_fingerprint pk_fingerprint_of_md5(uint64_t md5) {
    return (struct pk_fingerprint){.high = md5};
}

/* A file may hold any numbers for MD5s, so their bits are mixed. */
static inline size_t pk_fingerprint_home(const struct pk_fingerprint_slots *slots,
                                         struct pk_fingerprint print) {
    uint64_t key = print.high * 0x9e3779b97f4a7c15;
    return (size_t)(key ^ key >> 32) & (slots->capacity - 1);
}

static PK_ALWAYS_INLINE void pk_fingerprint_prefetch(const struct pk_fingerprint_table *table,
                                                     struct pk_fingerprint print) {
    const struct pk_fingerprint_slots *slots = __atomic_load_n(&table->slots, __ATOMIC_ACQUIRE);
    if (slots) __builtin_prefetch(&slots->items[pk_fingerprint_home(slots, print)]);
}

/* PK_NO_ID if absent. */
static inline uint32_t pk_fingerprint_find(const struct pk_fingerprint_table *table,
                                           struct pk_fingerprint print) {
    const struct pk_fingerprint_slots *slots = __atomic_load_n(&table->slots, __ATOMIC_ACQUIRE);
    if (!slots) return PK_NO_ID;
    for (size_t at = pk_fingerprint_home(slots, print);; at = (at + 1) & (slots->capacity - 1)) {
        const struct pk_fingerprint_slot *slot = &slots->items[at];
        uint32_t number_plus_1 = __atomic_load_n(&slot->number_plus_1, __ATOMIC_ACQUIRE);
        if (!number_plus_1 || (slot->high == print.high && slot->low == print.low)) return number_plus_1 - 1;
    }
}

/* The same for many at once, so that their cache misses overlap. */
void pk_fingerprint_find_all(const struct pk_fingerprint_table *table, const struct pk_fingerprint *prints,
                             size_t n, uint32_t *numbers);
/* Makes room for `count` in all. False when memory is out. */
bool pk_fingerprint_reserve(struct pk_fingerprint_table *table, size_t count);
/* A fingerprint that is there keeps its number. False when memory is out. */
bool pk_fingerprint_put(struct pk_fingerprint_table *table, struct pk_fingerprint print, uint32_t number);
void pk_fingerprint_table_deinit(struct pk_fingerprint_table *table);

#endif
