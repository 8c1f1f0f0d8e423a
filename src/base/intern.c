#include "base/intern.h"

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

uint32_t pk_intern(struct pk_interner *interner, struct pk_str s) {
    uint64_t key;
    uint32_t id = find(interner, s, &key);
    if (id != PK_NO_ID) return id;
    size_t next = interner->strings.count;
    struct pk_str copy = pk_arena_copy_str(&interner->arena, s);
    if (!copy.ptr || next == PK_NO_ID) return PK_NO_ID;
    if (!pk_vec_reserve(&interner->strings, 1)) return PK_NO_ID;
    if (!pk_map_put(&interner->by_hash, key, next + 1)) return PK_NO_ID;
    interner->strings.items[interner->strings.count++] = copy;
    return (uint32_t)next;
}

void pk_interner_deinit(struct pk_interner *interner) {
    pk_vec_deinit(&interner->strings);
    pk_map_deinit(&interner->by_hash);
    pk_arena_deinit(&interner->arena);
}
