/* Saving, dropping, reading and adding to the counts of a region. */
#include "shares.h"

static void make_permanent(const struct pk_rt_region *region, size_t at, uint64_t count) {
    add_plain(region, region->base + at, count);
    add_plain(region, region->saved + at, count);
}

void pk_rt_region_commit(struct pk_rt_region *region, bool is_final) {
    if (!region->stored || region->is_borrowed || (is_final && region->is_mapped)) return;
    complete_base(region);
    region->has_shares |= !is_final;
    region->has_saved |= !is_final;
    FOR_EACH_USED(at, region, region->live, region->blank) {
        uint64_t unsaved = unsaved_at(region, region->live, at);
        // A page that is read before it is written takes two faults.
        if (!region->is_mapped) add_atomically(region, region->stored + at, unsaved);
        if (!is_final) make_permanent(region, at, unsaved);
    }
    // A saved flag may have been raised again since, for this file.
    if (region->is_flags && !region->is_mapped) add_saved(region, region->stored);
    region->has_history = true;
}

size_t pk_rt_region_next_unsaved(struct pk_rt_region *region, size_t at) {
    complete_base(region);
    at = next_used(region, region->live, region->blank, at);
    while (at < region->size && !unsaved_at(region, region->live, at))
        at = next_used(region, region->live, region->blank, at + cell_size(region));
    return at;
}

void pk_rt_region_save_piece(struct pk_rt_region *region, size_t at, size_t size, uint8_t *piece) {
    region->has_shares = region->has_saved = true;
    for (size_t i = 0; i < size; i += cell_size(region)) {
        uint64_t unsaved = unsaved_at(region, region->live, at + i);
        add(region, piece + i, unsaved);
        make_permanent(region, at + i, unsaved);
    }
}

void pk_rt_region_repeat_saved(struct pk_rt_region *region) {
    if (!region->has_saved) return;
    FOR_EACH_USED(at, region, region->saved, 0) {
        add_atomically(region, region->live + at, get_plain(region, region->saved + at));
    }
    clear_saved(region);
}

static void drop_own_counts(struct pk_rt_region *region) {
    complete_base(region);
    if (!region->is_mapped) clear_base(region);
    clear_saved(region);
    forget(region, &region->left);
    FOR_EACH_USED(at, region, region->live, region->blank) {
        if (!region->is_mapped || unsaved_at(region, region->live, at))
            set(region, region->live + at, get_plain(region, region->base + at));
    }
}

static void overlook_own_counts(struct pk_rt_region *region) {
    clear_saved(region);
    region->has_shares = true;
    FOR_EACH_USED(at, region, region->live, 0) {
        add_plain(region, region->base + at, unsaved_at(region, region->live, at));
    }
}

void pk_rt_region_reset(struct pk_rt_region *region) {
    if (!region->size) return;
    region->is_exposed |= region->is_flags;
    if (region->is_borrowed || (region->has_history && region->is_exposed)) pk_rt_region_stop_mapping(region);
    if (region->is_borrowed) return;
    // A file has to lose the counts, so there a pending increment can bring one back, as with LLVM's runtime.
    // A reset may come in any sandbox, so it does not ask the system about threads.
    bool may_be_busy = region->left || !*pk_rt_single_thread_flag();
    if (!region->is_mapped && may_be_busy && is_only_added_to(region))
        overlook_own_counts(region);
    else
        drop_own_counts(region);
}

void pk_rt_region_disown(struct pk_rt_region *region) {
    region->stored = NULL;
    if (!region->is_mapped) {
        drop_own_counts(region);
        return;
    }
    region->is_borrowed = true;
    region->history.n_lines = 0;
    clear_saved(region);
}

uint64_t pk_rt_region_own_count(struct pk_rt_region *region, size_t at) {
    complete_base(region);
    return unsaved_at(region, region->live, at) + (region->has_saved ? pk_rt_load64(region->saved + at) : 0);
}

bool pk_rt_region_own_group(struct pk_rt_region *region, size_t at, uint64_t *counts) {
    size_t size = pk_rt_min(PK_RT_GROUP_SIZE, region->size - at);
    bool has_unsaved = !pk_rt_is_blank(region->live + at, size, 0);
    if (has_unsaved) complete_base(region);
    if (has_unsaved && region->has_shares)
        has_unsaved = memcmp(region->live + at, region->base + at, size) != 0;
    if (!has_unsaved && (!region->has_saved || pk_rt_is_blank(region->saved + at, size, 0))) return false;
    memset(counts, 0, PK_RT_GROUP_SIZE);
    if (!region->has_shares && !region->left)
        memcpy(counts, region->live + at, size);
    else
        for (size_t i = 0; i < size / sizeof *counts; i++)
            counts[i] = pk_rt_region_own_count(region, at + i * sizeof *counts);
    return true;
}

/* For private counters that have been busy. `left` stays, for a late store that brings a mark back. */
static void show_own_counts(struct pk_rt_region *region) {
    FOR_EACH_USED(at, region, region->live, 0) {
        uint64_t own = pk_rt_region_own_count(region, at), saved = pk_rt_load64(region->saved + at);
        add_atomically(region, region->live + at, own - pk_rt_load64(region->live + at));
        if (region->left) add_plain(region, region->left + at, saved - pk_rt_load64(region->base + at));
        pk_rt_store64(region->base + at, saved);
    }
}

void pk_rt_region_expose(struct pk_rt_region *region) {
    region->is_exposed = true;
    if (!region->is_mapped && !region->is_flags && (region->left || region->has_shares))
        show_own_counts(region);
    if (region->is_borrowed || region->has_history) pk_rt_region_stop_mapping(region);
}

void pk_rt_region_export(struct pk_rt_region *region, enum pk_rt_share share, uint8_t *out) {
    if (!region->size) return;
    if (region->blank) memset(out, region->blank, region->size);
    if (region->is_borrowed) return;
    complete_base(region);
    pk_rt_shares_find_others(region);
    FOR_EACH_USED(at, region, region->live, region->blank) {
        set(region, out + at, unsaved_at(region, region->live, at));
    }
    forget(region, &region->others);
    if (share == PK_RT_OWN || region->is_flags) add_saved(region, out);
}

void pk_rt_region_settle(struct pk_rt_region *region, const uint8_t *exported) {
    region->has_shares = region->has_saved = true;
    FOR_EACH_USED(at, region, exported, region->blank) {
        make_permanent(region, at, get(region, exported + at));
    }
}

void pk_rt_region_import(struct pk_rt_region *region, const uint8_t *from, uint64_t size) {
    struct pk_rt_region theirs = *region;
    theirs.size = pk_rt_min(size, region->size);
    bool keeps_counts = is_only_added_to(region) && pk_rt_region_is_busy(region);
    if (keeps_counts) pk_rt_region_stop_mapping(region);
    keeps_counts &= !region->is_mapped;
    region->has_shares |= keeps_counts;
    FOR_EACH_USED(at, &theirs, from, region->blank) {
        // The other passes skip a counter that is zero, and only its very first increment could undo this.
        if (keeps_counts && pk_rt_load64(region->live + at))
            add_plain(region, region->base + at, -pk_rt_load64(from + at));
        else
            add_atomically(region, region->live + at, get(region, from + at));
    }
}
