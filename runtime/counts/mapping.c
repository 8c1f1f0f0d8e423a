/* Moving a region between files and private memory while the program goes on counting in it. */
#include "../increments.h"
#include "shares.h"

static size_t first_used(const struct pk_rt_region *region) {
    size_t first = region->is_mapped ? 0 : pk_rt_first_touched(region->live, region->size);
    return next_used(region, region->live, region->blank, first);
}

/* Code that has counted nothing yet is not running, as in a library that is being loaded. */
bool pk_rt_region_is_busy(const struct pk_rt_region *region) {
    return !region->is_borrowed && pk_rt_increments_may_be_pending() && first_used(region) < region->size;
}

/* Restores the old file to its base, and adds to `live` whatever `sent`, if there is one, does not already
 * account for. */
static void withdraw(struct pk_rt_region *region, const uint8_t *sent) {
    FOR_EACH_USED(at, region, region->stored, region->blank) {
        uint64_t unsaved = unsaved_at(region, region->stored, at);
        if (!unsaved) continue;
        set(region, region->stored + at, region->has_shares ? get_plain(region, region->base + at) : 0);
        if (sent) unsaved = minus(region, unsaved, get_plain(region, sent + at));
        add_atomically(region, region->live + at, unsaved);
    }
}

static void send_ahead(struct pk_rt_region *region, size_t first, uint8_t *pages, uint8_t *sent) {
    for (size_t at = first; at < region->size;
         at = next_used(region, region->live, region->blank, at + cell_size(region))) {
        uint64_t unsaved = unsaved_at(region, region->live, at);
        add(region, pages + at, unsaved);
        add_plain(region, sent + at, unsaved);
    }
}

static void copy_neighbours(const struct pk_rt_region *region, uint8_t *pages) {
    size_t size = region->window_size - region->size;
    if (region->neighbours && memcmp(pages + region->size, region->neighbours, size) != 0)
        memcpy(pages + region->size, region->neighbours, size);
}

/* `pages` are those of `file`, which are mapped a second time. Without a file they are private, and move. */
static bool put_over_live(struct pk_rt_region *region, uint8_t *pages, const struct pk_rt_backing *file) {
    copy_neighbours(region, pages);
    if (!file) return pk_rt_pages_move(pages, region->window_size, region->live);
    return pk_rt_sys_mmap(region->live, region->window_size, MAP_SHARED | MAP_FIXED, file->fd,
                          file->file_offset) != MAP_FAILED;
}

/* Puts `pages` over the live region, taking the unsaved counts along, and clears the base. On failure `pages`
 * is still the caller's.
 *
 * A single thread switches first and then moves one counter at a time, so a kill never finds a count in
 * two files. A pending increment could overwrite such an addition, so if `is_busy`, the bulk is sent ahead.
 */
static bool replace_pages(struct pk_rt_region *region, uint8_t *pages, const struct pk_rt_backing *file,
                          bool is_busy) {
    if (region->is_borrowed) {
        if (!put_over_live(region, pages, file)) return false;
        clear_base(region);
        region->is_borrowed = false;
        return true;
    }
    size_t first = !region->is_mapped || is_busy ? first_used(region) : region->size;
    uint8_t *sent = first < region->size ? pk_rt_pages_new(region->size) : NULL;
    if (first < region->size && !sent) return false;
    pk_rt_shares_find_others(region);
    if (sent) send_ahead(region, first, pages, sent);
    bool is_replaced = put_over_live(region, pages, file);
    if (is_replaced) {
        if (region->is_mapped) withdraw(region, sent);
        clear_base(region);
    } else if (sent && !region->is_flags) {
        FOR_EACH_USED(at, region, sent, 0) {
            add(region, pages + at, -get_plain(region, sent + at));
        }
    }
    if (is_replaced) forget(region, &region->left);
    forget(region, &region->others);
    pk_rt_pages_free(sent, region->size);
    return is_replaced;
}

/* These two put private `pages` in the file's place. The first leaves this process's own counts in them. */
static bool move_own_counts(struct pk_rt_region *region, uint8_t *pages, bool is_busy) {
    if (region->blank) memset(pages, region->blank, region->size);
    add_saved(region, pages);
    if (!replace_pages(region, pages, NULL, is_busy)) return false;
    if (!region->has_saved) return true;
    FOR_EACH_USED(at, region, region->saved, 0) {
        set_plain(region, region->base + at, get_plain(region, region->saved + at));
    }
    return true;
}

static bool set_aside(struct pk_rt_region *region, uint8_t *pages) {
    uint8_t *left = pk_rt_pages_new(region->size);
    for (size_t at = 0; at < region->size; at += sizeof(uint64_t)) pk_rt_store64(pages + at, SET_ASIDE_MARK);
    if (!left || !put_over_live(region, pages, NULL)) {
        pk_rt_pages_free(left, region->size);
        return false;
    }
    FOR_EACH_USED(at, region, region->stored, 0) {
        uint64_t count = pk_rt_load64(region->stored + at), unsaved = unsaved_at(region, region->stored, at);
        pk_rt_store64(left + at, count);
        if (unsaved) pk_rt_store64(region->stored + at, count - unsaved);
    }
    region->left = left;
    return true;
}

static bool go_private(struct pk_rt_region *region, uint8_t *pages) {
    bool is_busy = pk_rt_region_is_busy(region);
    if (is_busy && is_only_added_to(region)) return set_aside(region, pages);
    return move_own_counts(region, pages, is_busy);
}

/* Out of memory, the counts stay with the old file, which from then on is treated as someone else's. */
void pk_rt_region_stop_mapping(struct pk_rt_region *region) {
    if (!region->is_mapped) return;
    uint8_t *pages = pk_rt_pages_new(region->window_size);
    complete_base(region);
    if (pages && go_private(region, pages)) {
        region->is_mapped = false;
    } else {
        pk_rt_pages_free(pages, region->window_size);
        region->is_borrowed = true;
    }
}

/* In a forked child, whose parent has looked through the file already. */
static bool map_prepared_file(struct pk_rt_region *region, const struct pk_rt_backing *backing) {
    if (!backing->is_in_place && !pk_rt_pages_alias(backing->stored, region->window_size, region->live))
        return false;
    clear_base(region);
    struct pk_rt_sparse unused = region->history;
    region->history = region->childs_history;
    region->childs_history = unused;
    region->is_borrowed = false;
    return true;
}

static bool map_file(struct pk_rt_region *region, const struct pk_rt_backing *backing) {
    if (pk_rt_region_is_busy(region)) return false;
    uint8_t *pages = backing->stored;
    complete_base(region);
    if (!backing->is_fresh) {
#ifdef MADV_POPULATE_READ
        pk_rt_sys_madvise(pages, region->size, MADV_POPULATE_READ);
#endif
        pk_rt_sparse_pack(&region->history, pages, region->size, region->blank);
    }
    if (replace_pages(region, pages, backing, false)) return true;
    region->history.n_lines = 0;
    return false;
}

static bool start_mapping(struct pk_rt_region *region, const struct pk_rt_backing *backing) {
    if (!region->window_size || !backing->may_map) return false;
    bool has_saved =
        region->is_exposed && region->has_saved && next_used(region, region->saved, 0, 0) < region->size;
    if (region->is_exposed && (has_saved || !backing->is_fresh)) return false;
    bool is_mapped = backing->fd < 0 ? map_prepared_file(region, backing) : map_file(region, backing);
    if (!is_mapped) return false;
    region->is_mapped = true;
    region->has_history = !backing->is_fresh;
    return true;
}

void pk_rt_region_prepare_child(struct pk_rt_region *region, uint8_t *stored, bool is_fresh) {
    if (!region->window_size) return;
    copy_neighbours(region, stored);
    pk_rt_sparse_pack(&region->childs_history, stored, is_fresh ? 0 : region->size, region->blank);
}

void pk_rt_region_attach(struct pk_rt_region *region, const struct pk_rt_backing *backing) {
    if (!region->size) return;
    if (!start_mapping(region, backing)) pk_rt_region_stop_mapping(region);
    region->stored = backing->stored;
}

void pk_rt_region_detach(struct pk_rt_region *region) {
    pk_rt_region_stop_mapping(region);
    region->stored = NULL;
}

void pk_rt_region_leave(struct pk_rt_region *region) {
    region->is_borrowed = region->is_mapped;
    pk_rt_region_detach(region);
}

void pk_rt_region_rescue(struct pk_rt_region *region, bool is_file_whole) {
    uint8_t *pages = region->is_mapped ? pk_rt_pages_new(region->window_size) : NULL;
    if (!pages) return;
    if (region->blank) memset(pages, region->blank, region->size);
    if (is_file_whole) pk_rt_sys_copy_readable(pages, region->live, region->size);
    // What has reached the file is not due any more.
    region->history.n_lines = 0;
    clear_base(region);
    region->has_shares = true;
    FOR_EACH_USED(at, region, pages, region->blank) {
        set_plain(region, region->base + at, get(region, pages + at));
    }
    if (put_over_live(region, pages, NULL)) region->is_mapped = region->is_borrowed = false;
}
