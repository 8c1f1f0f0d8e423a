/* The statistics of the allocations from one call stack, which LLVM calls a MemInfoBlock. */
#ifndef PK_MEMPROF_STATS_H
#define PK_MEMPROF_STATS_H

#include "base/num.h"

/* Those that the code names. The numbers are one less than a schema's. */
enum pk_heap_field {
    PK_HEAP_ALLOC_COUNT = 0,
    PK_HEAP_MAX_ACCESS_COUNT = 3,
    PK_HEAP_TOTAL_SIZE = 4,
    PK_HEAP_MIN_SIZE = 5,
    PK_HEAP_ALLOC_TIME = 7,
    PK_HEAP_FREE_TIME = 8,
    PK_HEAP_TOTAL_LIFETIME = 9,
    PK_HEAP_MIN_LIFETIME = 10,
    PK_HEAP_ALLOC_CPU = 12,
    PK_HEAP_FREE_CPU = 13,
    PK_HEAP_OVERLAPS = 15,
    PK_HEAP_SAME_ALLOC_CPU = 16,
    PK_HEAP_SAME_FREE_CPU = 17,
    PK_HEAP_TOTAL_DENSITY = 22, /* accesses for each byte and second, times 100 */
    PK_HEAP_HISTOGRAM_SIZE = 25,
};

/* Releases only ever added fields at the end. */
enum {
    PK_HEAP_FIELDS_OF_LLVM_15 = 19,
    PK_HEAP_FIELDS_OF_LLVM_16 = 25,
    PK_HEAP_FIELDS = 27,
    PK_HEAP_STATS_BYTES = 144,
};

/* Sets of fields have a bit for each. These are what clang 17 and later, and clang 16, judge coldness by. */
#define PK_HEAP_FIRST_FIELDS(n) ((UINT32_C(1) << (n)) - 1)
#define PK_HEAP_HOTNESS_FIELDS                                                                               \
    (1u << PK_HEAP_ALLOC_COUNT | 1u << PK_HEAP_TOTAL_SIZE | 1u << PK_HEAP_TOTAL_LIFETIME |                   \
     1u << PK_HEAP_TOTAL_DENSITY)
#define PK_HEAP_OLD_HOTNESS_FIELDS                                                                           \
    (1u << PK_HEAP_MAX_ACCESS_COUNT | 1u << PK_HEAP_MIN_SIZE | 1u << PK_HEAP_MIN_LIFETIME)

/* How a later dump of the same process changes a field. */
enum pk_heap_rule {
    PK_HEAP_KEEP,
    PK_HEAP_ADD,
    PK_HEAP_LOWER,
    PK_HEAP_RAISE,
    PK_HEAP_REPLACE,
};

struct pk_heap_field_format {
    const char *name;
    uint8_t offset, size;
    enum pk_heap_rule rule;
};

extern const struct pk_heap_field_format pk_heap_fields[PK_HEAP_FIELDS];

struct pk_heap_stats {
    uint8_t block[PK_HEAP_STATS_BYTES]; /* packed and little-endian, as in a raw profile */
    uint64_t *histogram;                /* accesses to each 8 bytes; NULL if absent or not kept */
};

static inline uint64_t pk_heap_get(const struct pk_heap_stats *stats, unsigned field) {
    const uint8_t *at = stats->block + pk_heap_fields[field].offset;
    return pk_heap_fields[field].size == 8 ? pk_load_le64(at) : pk_load_le32(at);
}

static PK_ALWAYS_INLINE void pk_heap_prefetch_stats(const struct pk_heap_stats *stats) {
    for (size_t at = 0; at < PK_HEAP_STATS_BYTES; at += 64) __builtin_prefetch(stats->block + at);
}

/* Saturates. */
static inline void pk_heap_set(struct pk_heap_stats *stats, unsigned field, uint64_t value) {
    uint8_t *at = stats->block + pk_heap_fields[field].offset;
    if (pk_heap_fields[field].size == 8)
        pk_store_le64(at, value);
    else
        pk_store_le32(at, (uint32_t)PK_MIN(value, UINT32_MAX));
}

/* Adds a later dump's statistics, all but the histogram. */
void pk_heap_stats_add(struct pk_heap_stats *stats, const struct pk_heap_stats *later);

#endif
