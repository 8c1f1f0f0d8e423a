/* Giving the regions their arrays, and a window that files can be mapped over. */
#include "../core/interface.h"
#include "shares.h"

PK_RT_HOT struct pk_rt_region pk_rt_regions[PK_RT_N_REGIONS];

/* `base` and `saved` have whole pages, so that they can be given back. */
static size_t shares_size(const struct pk_rt_region *region) {
    return 2 * pk_rt_round_up(region->size, pk_rt_page_size());
}

static size_t memory_size(const struct pk_rt_region *region) {
    return shares_size(region) + 2 * pk_rt_sparse_room(region->size) + pk_rt_page_size();
}

/* Spares a small module's counters a mapping, which each fork would have to copy. */
static uint8_t own_room[128 * 1024];

static uint8_t *pages_in_own_room(const struct pk_rt_region *region) {
    size_t skipped = -(uintptr_t)own_room % pk_rt_page_size();
    bool fits = region == &pk_rt_regions[PK_RT_COUNTERS] && skipped + memory_size(region) <= sizeof own_room;
    return fits ? own_room + skipped : NULL;
}

/* One piece of memory, which starts with `base`, holds all of a region's arrays. */
static bool allocate_arrays(struct pk_rt_region *region) {
    region->base = pages_in_own_room(region);
    if (!region->base) region->base = pk_rt_pages_new(memory_size(region));
    if (!region->base) return false;
    region->saved = region->base + shares_size(region) / 2;
    uint8_t *histories = region->base + shares_size(region);
    region->history.lines = (void *)histories;
    region->childs_history.lines = (void *)(histories + pk_rt_sparse_room(region->size));
    return true;
}

static bool start_region(struct pk_rt_region *region, struct pk_rt_span section, intptr_t *bias) {
    region->live = section.start;
    region->size = section.size;
    if (!section.size) return true;
    if (!allocate_arrays(region)) return false;

    size_t window_size = pk_rt_round_up(section.size, pk_rt_page_size());
    uint8_t *window = bias != &pk_rt_no_bias ? pk_rt_pages_new(window_size) : NULL;
    if (window) {
        // The bias is set once: running functions keep it in a register. Files are mapped over the window.
        if (region->blank) memset(window, region->blank, section.size);
        FOR_EACH_USED(at, region, section.start, region->blank) {
            set(region, window + at, get(region, section.start + at));
        }
        *bias = (intptr_t)((uintptr_t)window - (uintptr_t)section.start);
        region->live = window;
        region->is_relocated = true;
    }
    if (!window && !pk_rt_layout_can_remap(section)) return true;
    region->window_size = window_size;
    if (window || window_size == section.size) return true;
    region->neighbours = region->base + memory_size(region) - pk_rt_page_size();
    memcpy(region->neighbours, section.start + section.size, window_size - section.size);
    return true;
}

bool pk_rt_counts_start(void) {
    struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS], *bitmap = &pk_rt_regions[PK_RT_BITMAP];
    counters->is_flags = pk_rt_counter_size() == 1;
    counters->blank = counters->is_flags ? 0xff : 0;
    bitmap->is_flags = true;
    return start_region(counters, pk_rt_module.counters, &__llvm_profile_counter_bias) &&
           start_region(bitmap, pk_rt_module.bitmap, &__llvm_profile_bitmap_bias);
}

void pk_rt_counts_stop(void) {
    for (struct pk_rt_region *region = pk_rt_regions; region < pk_rt_regions + PK_RT_N_REGIONS; region++) {
        // A section goes away with its library. A window would hold its file forever, yet cannot be
        // unmapped: this may be the end of the process, with other threads still counting.
        if (region->is_relocated && !pk_rt_pages_replace(region->live, region->window_size))
            pk_rt_note("an unloaded library still holds its profile");
        if (!pages_in_own_room(region)) pk_rt_pages_free(region->base, memory_size(region));
        forget(region, &region->left);
        *region = (struct pk_rt_region){0};
    }
}
