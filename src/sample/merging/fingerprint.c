#include "sample/merging/fingerprint.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "os/memory.h"

enum {
    FIRST_CAPACITY = 64
};

struct pk_fingerprint pk_fingerprint_of(struct pk_str text) {
    if (text.len == 0) return (struct pk_fingerprint){0};
    XXH128_hash_t hash = XXH3_128bits(text.ptr, text.len);
    return (struct pk_fingerprint){hash.high64, (uint32_t)hash.low64};
}

static bool grow(struct pk_fingerprint_table *table) {
    struct pk_fingerprint_table grown = {.capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY,
                                         .count = table->count};
    grown.slots = pk_pages_alloc(grown.capacity * sizeof *grown.slots);
    if (!grown.slots) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        struct pk_fingerprint_slot slot = table->slots[i];
        if (slot.number_plus_1)
            *pk_fingerprint_probe(&grown, (struct pk_fingerprint){slot.high, slot.low}) = slot;
    }
    pk_fingerprint_table_deinit(table);
    *table = grown;
    return true;
}

bool pk_fingerprint_put(struct pk_fingerprint_table *table, struct pk_fingerprint print, uint32_t number) {
    if (table->count * 2 >= table->capacity && !grow(table)) return false;
    struct pk_fingerprint_slot *slot = pk_fingerprint_probe(table, print);
    table->count += !slot->number_plus_1;
    *slot = (struct pk_fingerprint_slot){print.high, print.low, number + 1};
    return true;
}

void pk_fingerprint_table_deinit(struct pk_fingerprint_table *table) {
    pk_pages_free(table->slots, table->capacity * sizeof *table->slots);
    *table = (struct pk_fingerprint_table){0};
}
