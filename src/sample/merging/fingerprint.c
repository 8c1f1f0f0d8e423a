#include "sample/merging/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "os/memory.h"

enum {
    FIRST_CAPACITY = 64,
    LOOKUPS_AHEAD = 16,
};

static struct pk_fingerprint shortened(XXH128_hash_t hash) {
    return (struct pk_fingerprint){hash.high64, (uint32_t)hash.low64};
}

struct pk_fingerprint pk_fingerprint_of(struct pk_str text) {
    return shortened(XXH3_128bits(text.len ? text.ptr : "", text.len));
}

struct pk_fingerprint pk_fingerprint_of_call(struct pk_fingerprint callers, uint64_t site,
                                             struct pk_fingerprint callee) {
    const uint64_t words[] = {callers.high, callee.high, (uint64_t)callers.low << 32 | callee.low, site};
    return shortened(XXH3_128bits(words, sizeof words));
}

void pk_fingerprint_find_all(const struct pk_fingerprint_table *table, const struct pk_fingerprint *prints,
                             size_t n, uint32_t *numbers) {
    for (size_t i = 0; i < n; i++) {
        if (i + LOOKUPS_AHEAD < n) pk_fingerprint_prefetch(table, prints[i + LOOKUPS_AHEAD]);
        numbers[i] = pk_fingerprint_find(table, prints[i]);
    }
}

static size_t size_of_slots(size_t capacity) {
    return sizeof(struct pk_fingerprint_slots) + capacity * sizeof(struct pk_fingerprint_slot);
}

/* Whether it was absent. */
static bool insert(struct pk_fingerprint_slots *slots, struct pk_fingerprint print, uint32_t number) {
    size_t at = pk_fingerprint_home(slots, print);
    for (; slots->items[at].number_plus_1; at = (at + 1) & (slots->capacity - 1))
        if (slots->items[at].high == print.high && slots->items[at].low == print.low) return false;
    slots->items[at].high = print.high;
    slots->items[at].low = print.low;
    __atomic_store_n(&slots->items[at].number_plus_1, number + 1, __ATOMIC_RELEASE);
    return true;
}

bool pk_fingerprint_reserve(struct pk_fingerprint_table *table, size_t count) {
    struct pk_fingerprint_slots *old = table->slots;
    if (old && count <= old->capacity / 2) return true;
    if (count > SIZE_MAX / 8 / sizeof(struct pk_fingerprint_slot)) return false;
    size_t capacity = FIRST_CAPACITY;
    while (count > capacity / 2) capacity *= 2;
    struct pk_fingerprint_slots *grown = pk_pages_alloc(size_of_slots(capacity));
    if (!grown) return false;
    grown->outgrown = old;
    grown->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++) {
        struct pk_fingerprint_slot slot = old->items[i];
        if (slot.number_plus_1)
            insert(grown, (struct pk_fingerprint){slot.high, slot.low}, slot.number_plus_1 - 1);
    }
    __atomic_store_n(&table->slots, grown, __ATOMIC_RELEASE);
    return true;
}

bool pk_fingerprint_put(struct pk_fingerprint_table *table, struct pk_fingerprint print, uint32_t number) {
    if (!pk_fingerprint_reserve(table, table->count + 1)) return false;
    table->count += insert(table->slots, print, number);
    return true;
}

void pk_fingerprint_table_deinit(struct pk_fingerprint_table *table) {
    while (table->slots) {
        struct pk_fingerprint_slots *slots = table->slots;
        table->slots = slots->outgrown;
        pk_pages_free(slots, size_of_slots(slots->capacity));
    }
    table->count = 0;
}
