/* A hash map from 64-bit keys to nonzero 64-bit values, by linear probing. A zeroed struct is empty.
 * To map to an index, store the index plus one. */
#ifndef PK_BASE_MAP_H
#define PK_BASE_MAP_H

#include "base/num.h"
#include "profkit/base.h"

struct pk_map_slot {
    uint64_t key, value; /* a zero value marks a free slot */
};

struct pk_map {
    struct pk_map_slot *slots;
    size_t capacity, count;
};

static inline size_t pk_map_home(const struct pk_map *map, uint64_t key) {
    key *= 0x9e3779b97f4a7c15;
    return (size_t)(key ^ key >> 32) & (map->capacity - 1);
}

/* The key's slot, or the free one where it would go. The map must have a capacity. */
static inline struct pk_map_slot *pk_map_probe(const struct pk_map *map, uint64_t key) {
    size_t at = pk_map_home(map, key);
    while (map->slots[at].value && map->slots[at].key != key) at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

/* Unless this is inlined at once, gcc takes it to have no effect, and drops the call. */
static PK_ALWAYS_INLINE void pk_map_prefetch(const struct pk_map *map, uint64_t key) {
    if (map->capacity) __builtin_prefetch(&map->slots[pk_map_home(map, key)]);
}

/* Zero if absent. */
static inline uint64_t pk_map_get(const struct pk_map *map, uint64_t key) {
    return map->count ? pk_map_probe(map, key)->value : 0;
}

/* Makes room for `count` keys in all. False when memory is out. */
bool pk_map_reserve(struct pk_map *map, size_t count);

/* Where the key's value is, or NULL when memory is out. A new key's value is zero: the caller must make it
 * nonzero before using the map again. */
static inline uint64_t *pk_map_at(struct pk_map *map, uint64_t key) {
    if (map->count * 3 >= map->capacity * 2 && !pk_map_reserve(map, map->count + 1)) return NULL;
    struct pk_map_slot *slot = pk_map_probe(map, key);
    if (!slot->value) {
        slot->key = key;
        map->count++;
    }
    return &slot->value;
}

static inline bool pk_map_put(struct pk_map *map, uint64_t key, uint64_t value) {
    uint64_t *place = pk_map_at(map, key);
    if (place) *place = value;
    return place != NULL;
}

void pk_map_clear(struct pk_map *map);
void pk_map_deinit(struct pk_map *map);

#endif
