#include "base/intern.h"

#include "base/num.h"
#include "base/str.h"

/* Strings whose hashes collide take the next free key. Leaves that key in `*key` if `s` is absent. */
static uint32_t find(const struct pk_interner *interner, struct pk_str s, uint64_t *key) {
    for (*key = pk_hash_bytes(s.ptr, s.len);; ++*key) {
        uint64_t found = pk_map_get(&interner->by_hash, *key);
        if (!found) return PK_NO_ID;
        if (pk_str_equal(interner->strings.items[found - 1], s)) return (uint32_t)(found - 1);
    }
}

uint32_t pk_interner_find(const struct pk_interner *interner, struct pk_str s) {
    uint64_t key;
    return find(interner, s, &key);
}

uint32_t pk_interner_append(struct pk_interner *interner, struct pk_str s) {
    size_t next = interner->strings.count;
    struct pk_str copy = pk_arena_copy_str(&interner->arena, s);
    if (!copy.ptr || next == PK_NO_ID) return PK_NO_ID;
    return pk_vec_push(&interner->strings, copy) ? (uint32_t)next : PK_NO_ID;
}

/* In batches, so that the cache misses of one batch overlap. */
bool pk_interner_index(struct pk_interner *interner) {
    enum {
        BATCH = 32
    };
    struct pk_map *map = &interner->by_hash;
    if (map->count == interner->strings.count) return true;
    if (!pk_map_reserve(map, interner->strings.count)) return false;
    while (map->count < interner->strings.count) {
        size_t first = map->count, n = PK_MIN(interner->strings.count - first, BATCH);
        uint64_t keys[BATCH];
        for (size_t i = 0; i < n; i++) {
            struct pk_str s = interner->strings.items[first + i];
            keys[i] = pk_hash_bytes(s.ptr, s.len);
            pk_map_prefetch(map, keys[i]);
        }
        for (size_t i = 0; i < n; i++) {
            while (pk_map_get(map, keys[i])) keys[i]++;
            if (!pk_map_put(map, keys[i], first + i + 1)) return false;
        }
    }
    return true;
}

uint32_t pk_intern(struct pk_interner *interner, struct pk_str s) {
    if (!pk_interner_index(interner)) return PK_NO_ID;
    uint64_t key;
    uint32_t id = find(interner, s, &key);
    if (id != PK_NO_ID) return id;
    id = pk_interner_append(interner, s);
    if (id == PK_NO_ID || pk_map_put(&interner->by_hash, key, (uint64_t)id + 1)) return id;
    interner->strings.count--;
    return PK_NO_ID;
}

void pk_interner_deinit(struct pk_interner *interner) {
    pk_vec_deinit(&interner->strings);
    pk_map_deinit(&interner->by_hash);
    pk_arena_deinit(&interner->arena);
}
