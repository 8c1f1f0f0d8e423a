/* The counters or flags in a region's arrays, one at a time. */
#ifndef PK_RT_COUNTS_CELLS_H
#define PK_RT_COUNTS_CELLS_H

#include "../counts.h"

enum {
    CHUNK_SIZE = 512
};

static inline size_t cell_size(const struct pk_rt_region *region) {
    return region->is_flags ? 1 : sizeof(uint64_t);
}

/* `base` and `saved` hold plain numbers. `live` and files hold one-byte counters inverted. */
static inline uint64_t get_plain(const struct pk_rt_region *region, const uint8_t *cell) {
    return region->is_flags ? *cell : pk_rt_load64(cell);
}

static inline void set_plain(const struct pk_rt_region *region, uint8_t *cell, uint64_t value) {
    if (region->is_flags)
        *cell = (uint8_t)value;
    else
        pk_rt_store64(cell, value);
}

static inline uint64_t get(const struct pk_rt_region *region, const uint8_t *cell) {
    return get_plain(region, cell) ^ region->blank;
}

static inline void set(const struct pk_rt_region *region, uint8_t *cell, uint64_t value) {
    set_plain(region, cell, value ^ region->blank);
}

static inline uint64_t plus(const struct pk_rt_region *region, uint64_t a, uint64_t b) {
    return region->is_flags ? a | b : a + b;
}

static inline uint64_t minus(const struct pk_rt_region *region, uint64_t a, uint64_t b) {
    return region->is_flags ? a & ~b : a - b;
}

static inline void add_plain(const struct pk_rt_region *region, uint8_t *cell, uint64_t amount) {
    if (amount) set_plain(region, cell, plus(region, get_plain(region, cell), amount));
}

static inline void add(const struct pk_rt_region *region, uint8_t *cell, uint64_t amount) {
    if (amount) set(region, cell, plus(region, get(region, cell), amount));
}

/* For memory in which other threads may be counting. */
static inline void add_atomically(const struct pk_rt_region *region, uint8_t *cell, uint64_t amount) {
    if (!amount) return;
    if (!region->is_flags)
        __atomic_fetch_add((uint64_t *)cell, amount, __ATOMIC_RELAXED);
    else if (region->blank)
        __atomic_fetch_and(cell, (uint8_t)~amount, __ATOMIC_RELAXED);
    else
        __atomic_fetch_or(cell, (uint8_t)amount, __ATOMIC_RELAXED);
}

/* The offset of the first cell from `at` on that is not blank, or the region's size. Most counters are zero,
 * so this skips the blank chunks, and a pass leaves their pages in other arrays untouched. */
static inline size_t next_used(const struct pk_rt_region *region, const uint8_t *bytes, uint8_t blank,
                               size_t at) {
    uint64_t blank_cell = region->is_flags ? blank : 0;
    while (at < region->size) {
        if (at % CHUNK_SIZE == 0 && at + CHUNK_SIZE <= region->size &&
            pk_rt_is_blank(bytes + at, CHUNK_SIZE, blank))
            at += CHUNK_SIZE;
        else if (get_plain(region, bytes + at) == blank_cell)
            at += cell_size(region);
        else
            return at;
    }
    return region->size;
}

#define FOR_EACH_USED(at, region, bytes, blank)                                                              \
    for (size_t at = next_used(region, bytes, blank, 0); (at) < (region)->size;                              \
         (at) = next_used(region, bytes, blank, (at) + cell_size(region)))

#endif
