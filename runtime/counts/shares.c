/* See shares.h. */
#include "shares.h"

static bool has_run(const uint8_t *record) {
    size_t at = pk_rt_record_counters_at(record), end = at + pk_rt_record_counters(record) * sizeof(uint64_t);
    while (at < end && !pk_rt_region_own_count(&pk_rt_regions[PK_RT_COUNTERS], at)) at += sizeof(uint64_t);
    return at < end;
}

/* Flags that the file had are taken for this process's too, but not those of a function that it has not run.
 */
void pk_rt_shares_find_others(struct pk_rt_region *bitmap) {
    struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    if (pk_rt_sandbox_is_announced()) return;
    if (bitmap == counters || counters->is_flags || !bitmap->is_mapped || !bitmap->has_history) return;
    if (pk_rt_layout_is_consistent()) bitmap->others = pk_rt_pages_new(bitmap->size);
    for (size_t i = 0; bitmap->others && i < pk_rt_module.n_records; i++) {
        const uint8_t *record = pk_rt_record(i);
        size_t at = pk_rt_record_bitmap_at(record), size = pk_rt_record_bitmap_bytes(record);
        if (size && !has_run(record)) memcpy(bitmap->others + at, bitmap->base + at, size);
    }
}
