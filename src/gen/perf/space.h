/* Address spaces: where in memory a process has the code of the binary. */
#ifndef PK_GEN_PERF_SPACE_H
#define PK_GEN_PERF_SPACE_H

#include "base/map.h"
#include "base/vec.h"

/* Run-time addresses that hold code of the binary. Adding `bias` gives the binary's own. */
struct pk_perf_window {
    uint64_t start, end, bias;
};

/* Windows in the order of their addresses, without overlaps. A zeroed struct is empty. */
typedef PK_VEC(struct pk_perf_window) pk_perf_space;

/* The window that holds the address, or NULL. */
static inline const struct pk_perf_window *pk_perf_space_find(const pk_perf_space *space, uint64_t address) {
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->items[middle].end <= address)
            low = middle + 1;
        else if (space->items[middle].start > address)
            high = middle;
        else
            return &space->items[middle];
    }
    return NULL;
}

/* Both take the addresses from the windows that had them, and return false when memory is out. */
bool pk_perf_space_add(pk_perf_space *space, struct pk_perf_window window);
bool pk_perf_space_remove(pk_perf_space *space, uint64_t start, uint64_t end);

/* Spaces by a number, such as a process id. A zeroed struct is empty. */
struct pk_perf_spaces {
    PK_VEC(pk_perf_space) list;
    struct pk_map by_key; /* to a place in the list, plus one */
};

/* NULL if there is none. */
static inline pk_perf_space *pk_perf_spaces_find(const struct pk_perf_spaces *spaces, uint64_t key) {
    uint64_t number = pk_map_get(&spaces->by_key, key);
    return number && spaces->list.items ? &spaces->list.items[number - 1] : NULL;
}

/* Makes the space if there is none, which moves the others. NULL when memory is out. */
pk_perf_space *pk_perf_spaces_make(struct pk_perf_spaces *spaces, uint64_t key);
/* Leaves it empty. */
void pk_perf_spaces_deinit(struct pk_perf_spaces *spaces);

/* The newest window of each address in any process. With randomised addresses, every process adds one. So the
 * addresses are cut into regions, and adding a window shifts only the few others in its region. */
struct pk_perf_pool {
    struct pk_perf_spaces regions; /* by address >> region_bits */
    unsigned region_bits;
};

/* Empties the pool, and makes it ready for windows of at most that size. */
void pk_perf_pool_reset(struct pk_perf_pool *pool, uint64_t max_window_bytes);
/* False when memory is out. */
bool pk_perf_pool_add(struct pk_perf_pool *pool, struct pk_perf_window window);

static inline const struct pk_perf_window *pk_perf_pool_find(const struct pk_perf_pool *pool,
                                                             uint64_t address) {
    const pk_perf_space *region = pk_perf_spaces_find(&pool->regions, address >> pool->region_bits);
    return region ? pk_perf_space_find(region, address) : NULL;
}

#endif
