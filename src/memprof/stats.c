#include "memprof/stats.h"

const struct pk_heap_field_format pk_heap_fields[PK_HEAP_FIELDS] = {
    {"AllocCount", 0, 4, PK_HEAP_ADD},
    {"TotalAccessCount", 4, 8, PK_HEAP_ADD},
    {"MinAccessCount", 12, 8, PK_HEAP_LOWER},
    {"MaxAccessCount", 20, 8, PK_HEAP_RAISE},
    {"TotalSize", 28, 8, PK_HEAP_ADD},
    {"MinSize", 36, 4, PK_HEAP_LOWER},
    {"MaxSize", 40, 4, PK_HEAP_RAISE},
    {"AllocTimestamp", 44, 4, PK_HEAP_REPLACE},
    {"DeallocTimestamp", 48, 4, PK_HEAP_REPLACE},
    {"TotalLifetime", 52, 8, PK_HEAP_ADD},
    {"MinLifetime", 60, 4, PK_HEAP_LOWER},
    {"MaxLifetime", 64, 4, PK_HEAP_RAISE},
    {"AllocCpuId", 68, 4, PK_HEAP_REPLACE},
    {"DeallocCpuId", 72, 4, PK_HEAP_REPLACE},
    {"NumMigratedCpu", 76, 4, PK_HEAP_KEEP},
    {"NumLifetimeOverlaps", 80, 4, PK_HEAP_KEEP},
    {"NumSameAllocCpu", 84, 4, PK_HEAP_KEEP},
    {"NumSameDeallocCpu", 88, 4, PK_HEAP_KEEP},
    {"DataTypeId", 92, 8, PK_HEAP_KEEP},
    {"TotalAccessDensity", 100, 8, PK_HEAP_ADD},
    {"MinAccessDensity", 108, 4, PK_HEAP_LOWER},
    {"MaxAccessDensity", 112, 4, PK_HEAP_RAISE},
    {"TotalLifetimeAccessDensity", 116, 8, PK_HEAP_ADD},
    {"MinLifetimeAccessDensity", 124, 4, PK_HEAP_LOWER},
    {"MaxLifetimeAccessDensity", 128, 4, PK_HEAP_RAISE},
    {"AccessHistogramSize", 132, 4, PK_HEAP_RAISE},
    {"AccessHistogram", 136, 8, PK_HEAP_RAISE},
};

static void count_if(struct pk_heap_stats *stats, unsigned field, bool happened) {
    pk_heap_set(stats, field, pk_heap_get(stats, field) + happened);
}

static uint64_t combined(enum pk_heap_rule rule, uint64_t earlier, uint64_t later) {
    bool saturated = false;
    switch (rule) {
    case PK_HEAP_ADD: return pk_add_saturating(earlier, later, &saturated);
    case PK_HEAP_LOWER: return PK_MIN(earlier, later);
    case PK_HEAP_RAISE: return PK_MAX(earlier, later);
    case PK_HEAP_REPLACE: return later;
    default: return earlier;
    }
}

/* As in the runtime, the later statistics are compared with the earlier as if they were one allocation. */
void pk_heap_stats_add(struct pk_heap_stats *stats, const struct pk_heap_stats *later) {
    count_if(stats, PK_HEAP_OVERLAPS,
             pk_heap_get(later, PK_HEAP_ALLOC_TIME) < pk_heap_get(stats, PK_HEAP_FREE_TIME));
    count_if(stats, PK_HEAP_SAME_ALLOC_CPU,
             pk_heap_get(later, PK_HEAP_ALLOC_CPU) == pk_heap_get(stats, PK_HEAP_ALLOC_CPU));
    count_if(stats, PK_HEAP_SAME_FREE_CPU,
             pk_heap_get(later, PK_HEAP_FREE_CPU) == pk_heap_get(stats, PK_HEAP_FREE_CPU));
    for (unsigned field = 0; field < PK_HEAP_FIELDS; field++)
        pk_heap_set(
            stats, field,
            combined(pk_heap_fields[field].rule, pk_heap_get(stats, field), pk_heap_get(later, field)));
}
