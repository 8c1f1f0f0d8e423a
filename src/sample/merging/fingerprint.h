/* A table from texts to numbers that never looks at the text it stored, so that a lookup costs one cache miss
 * and not three. Texts are told apart by 96 bits of hash; compilers tell names apart by 64. A zeroed struct
 * is empty. */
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
    uint32_t number_plus_1; /* zero marks a free slot */
};

struct pk_fingerprint_table {
    struct pk_fingerprint_slot *slots;
    size_t capacity, count;
};

struct pk_fingerprint pk_fingerprint_of(struct pk_str text);

/* The fingerprint's slot, or the free one where it would go. The table must have a capacity. */
static inline struct pk_fingerprint_slot *pk_fingerprint_probe(const struct pk_fingerprint_table *table,
                                                               struct pk_fingerprint print) {
    for (size_t at = print.high;; at++) {
        struct pk_fingerprint_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->number_plus_1 || (slot->high == print.high && slot->low == print.low)) return slot;
    }
}

static inline void pk_fingerprint_prefetch(const struct pk_fingerprint_table *table,
                                           struct pk_fingerprint print) {
    if (table->count) __builtin_prefetch(&table->slots[print.high & (table->capacity - 1)]);
}

/* PK_NO_ID if absent. */
static inline uint32_t pk_fingerprint_find(const struct pk_fingerprint_table *table,
                                           struct pk_fingerprint print) {
    return table->count ? pk_fingerprint_probe(table, print)->number_plus_1 - 1 : PK_NO_ID;
}

/* False when memory is out. */
bool pk_fingerprint_put(struct pk_fingerprint_table *table, struct pk_fingerprint print, uint32_t number);
void pk_fingerprint_table_deinit(struct pk_fingerprint_table *table);

#endif
