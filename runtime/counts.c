/* Keeping count of whose counts are whose.
 *
 * A region normally is the pages of a file, mapped over the section, and that file may already hold the
 * counts of earlier runs. Two private arrays tell the shares apart:
 *
 *     unsaved = live - base          what a reset drops, and a change of file takes along
 *     own     = unsaved + saved      what the buffer functions report
 *
 * Flags (one-byte counters and MC/DC bitmaps) are ORed, and a flag that the base has may have been raised
 * again since. So the raised flags of a function that has run all count as unsaved. A program that resets
 * them wants its own share exactly, and from then on counts them in private memory whenever the file has
 * history.
 *
 * While a region is busy (see increments.h), a change to a counter in `live` may be undone, so resets and
 * merges change `base`. To leave a file, the counters are set aside: each starts again from a mark in private
 * memory, and the file's count is kept in `left`. A late store overwrites the mark with a count that has
 * `left` in it.
 *
 * Most counters are zero, so each pass skips the blank chunks and leaves their pages untouched. */
#include "counts.h"

#include "core/interface.h"
#include "increments.h"
#include "process/sandbox.h"

PK_RT_HOT struct pk_rt_region pk_rt_regions[PK_RT_N_REGIONS];

enum {
    CHUNK_SIZE = 512
};

#define SET_ASIDE_MARK (UINT64_C(1) << 63)

static size_t cell_size(const struct pk_rt_region *region) {
    return region->is_flags ? 1 : sizeof(uint64_t);
}

/* `base` and `saved` hold plain numbers. `live` and files hold one-byte counters inverted. */
static uint64_t get_plain(const struct pk_rt_region *region, const uint8_t *cell) {
    return region->is_flags ? *cell : pk_rt_load64(cell);
}

static void set_plain(const struct pk_rt_region *region, uint8_t *cell, uint64_t value) {
    if (region->is_flags)
        *cell = (uint8_t)value;
    else
        pk_rt_store64(cell, value);
}

static uint64_t get(const struct pk_rt_region *region, const uint8_t *cell) {
    return get_plain(region, cell) ^ region->blank;
}

static void set(const struct pk_rt_region *region, uint8_t *cell, uint64_t value) {
    set_plain(region, cell, value ^ region->blank);
}

static uint64_t plus(const struct pk_rt_region *region, uint64_t a, uint64_t b) {
    return region->is_flags ? a | b : a + b;
}

static uint64_t minus(const struct pk_rt_region *region, uint64_t a, uint64_t b) {
    return region->is_flags ? a & ~b : a - b;
}

static void add_plain(const struct pk_rt_region *region, uint8_t *cell, uint64_t amount) {
    if (amount) set_plain(region, cell, plus(region, get_plain(region, cell), amount));
}

static void add(const struct pk_rt_region *region, uint8_t *cell, uint64_t amount) {
    if (amount) set(region, cell, plus(region, get(region, cell), amount));
}

/* For memory in which other threads may be counting. */
static void add_atomically(const struct pk_rt_region *region, uint8_t *cell, uint64_t amount) {
    if (!amount) return;
    if (!region->is_flags)
        __atomic_fetch_add((uint64_t *)cell, amount, __ATOMIC_RELAXED);
    else if (region->blank)
        __atomic_fetch_and(cell, (uint8_t)~amount, __ATOMIC_RELAXED);
    else
        __atomic_fetch_or(cell, (uint8_t)amount, __ATOMIC_RELAXED);
}

/* The offset of the first cell from `at` on that is not blank, or the region's size. */
static size_t next_used(const struct pk_rt_region *region, const uint8_t *bytes, uint8_t blank, size_t at) {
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

static uint64_t count_at(const struct pk_rt_region *region, const uint8_t *counts, size_t at) {
    uint64_t count = get(region, counts + at);
    if (count < SET_ASIDE_MARK) return count;
    // A late store can bring a mark back into a child, which has forgotten `left`.
    return count - SET_ASIDE_MARK + (region->left ? pk_rt_load64(region->left + at) : 0);
}

/* Threads that race on a counter can set it back, even to less than its base. */
static uint64_t unsaved_at(const struct pk_rt_region *region, const uint8_t *counts, size_t at) {
    uint64_t count = count_at(region, counts, at);
    if (region->is_flags && region->left) return minus(region, count, region->left[at]);
    if (region->is_flags || !region->has_shares) return count;
    uint64_t unsaved = count - get_plain(region, region->base + at);
    return (int64_t)unsaved < 0 ? 0 : unsaved;
}

static size_t first_used(const struct pk_rt_region *region) {
    size_t first = region->is_mapped ? 0 : pk_rt_first_touched(region->live, region->size);
    return next_used(region, region->live, region->blank, first);
}

/* Code that has counted nothing yet is not running, as in a library that is being loaded. */
bool pk_rt_region_is_busy(const struct pk_rt_region *region) {
    return !region->is_borrowed && pk_rt_increments_may_be_pending() && first_used(region) < region->size;
}

static bool has_run(const uint8_t *record) {
    size_t at = pk_rt_record_counters_at(record), end = at + pk_rt_record_counters(record) * sizeof(uint64_t);
    while (at < end && !pk_rt_region_own_count(&pk_rt_regions[PK_RT_COUNTERS], at)) at += sizeof(uint64_t);
    return at < end;
}

/* Flags that the file had are taken for this process's too, but not those of a function that it has not run.
 */
static void find_others_flags(struct pk_rt_region *bitmap) {
    struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    if (pk_rt_sandbox_is_announced()) return;
    if (bitmap == counters || counters->is_flags || !bitmap->is_mapped || !bitmap->has_history) return;
    if (pk_rt_layout_is_consistent()) bitmap->left = pk_rt_pages_new(bitmap->size);
    for (size_t i = 0; bitmap->left && i < pk_rt_module.n_records; i++) {
        const uint8_t *record = pk_rt_record(i);
        size_t at = pk_rt_record_bitmap_at(record), size = pk_rt_record_bitmap_bytes(record);
        if (size && !has_run(record)) memcpy(bitmap->left + at, bitmap->base + at, size);
    }
}

/* Whether `live` may hold other numbers than the program would expect there. */
static bool is_only_added_to(const struct pk_rt_region *region) {
    return !region->is_flags && !region->is_exposed && !(pk_rt_module.version_word & PK_RT_TEMPORAL);
}

static void forget_left(struct pk_rt_region *region) {
    if (!region->left) return;
    if (!pk_rt_sandbox_is_announced()) pk_rt_pages_free(region->left, region->size);
    region->left = NULL;
}

static void clear(const struct pk_rt_region *region, uint8_t *plain) {
    if (!region->has_shares) return;
    if (pk_rt_sandbox_is_announced() || pk_rt_sys_madvise(plain, region->size, MADV_DONTNEED) != 0)
        memset(plain, 0, region->size);
}

static void clear_saved(struct pk_rt_region *region) {
    if (region->has_saved) clear(region, region->saved);
    region->has_saved = false;
}

/* To be called before any use of `base`. */
static void complete_base(struct pk_rt_region *region) {
    region->has_shares |= region->history.n_lines > 0;
    pk_rt_sparse_unpack(&region->history, region->base, region->size, region->blank);
}

static void add_saved(const struct pk_rt_region *region, uint8_t *to) {
    if (!region->has_saved) return;
    FOR_EACH_USED(at, region, region->saved, 0) {
        add(region, to + at, get_plain(region, region->saved + at));
    }
}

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
        forget_left(region);
        *region = (struct pk_rt_region){0};
    }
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
        clear(region, region->base);
        region->is_borrowed = false;
        return true;
    }
    find_others_flags(region);
    size_t first = !region->is_mapped || is_busy ? first_used(region) : region->size;
    uint8_t *sent = NULL;
    if (first < region->size) {
        sent = pk_rt_pages_new(region->size);
        if (!sent) return false;
        send_ahead(region, first, pages, sent);
    }
    bool is_replaced = put_over_live(region, pages, file);
    if (is_replaced) {
        if (region->is_mapped) withdraw(region, sent);
        clear(region, region->base);
    } else if (sent && !region->is_flags) {
        FOR_EACH_USED(at, region, sent, 0) {
            add(region, pages + at, -get_plain(region, sent + at));
        }
    }
    if (is_replaced || region->is_flags) forget_left(region);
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
static void stop_mapping(struct pk_rt_region *region) {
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
    clear(region, region->base);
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
    if (!start_mapping(region, backing)) stop_mapping(region);
    region->stored = backing->stored;
}

void pk_rt_region_detach(struct pk_rt_region *region) {
    stop_mapping(region);
    region->stored = NULL;
}

void pk_rt_region_leave(struct pk_rt_region *region) {
    region->is_borrowed = region->is_mapped;
    pk_rt_region_detach(region);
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
        if (is_final) continue;
        add_plain(region, region->base + at, unsaved);
        add_plain(region, region->saved + at, unsaved);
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
        add_plain(region, region->base + at + i, unsaved);
        add_plain(region, region->saved + at + i, unsaved);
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
    if (!region->is_mapped) clear(region, region->base);
    clear_saved(region);
    forget_left(region);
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
    if (region->is_borrowed || (region->has_history && region->is_exposed)) stop_mapping(region);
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

void pk_rt_region_rescue(struct pk_rt_region *region, bool is_file_whole) {
    uint8_t *pages = region->is_mapped ? pk_rt_pages_new(region->window_size) : NULL;
    if (!pages) return;
    if (region->blank) memset(pages, region->blank, region->size);
    if (is_file_whole) pk_rt_sys_copy_readable(pages, region->live, region->size);
    // What has reached the file is not due any more.
    region->history.n_lines = 0;
    clear(region, region->base);
    region->has_shares = true;
    FOR_EACH_USED(at, region, pages, region->blank) {
        set_plain(region, region->base + at, get(region, pages + at));
    }
    if (put_over_live(region, pages, NULL)) region->is_mapped = region->is_borrowed = false;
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
    if (region->is_borrowed || region->has_history) stop_mapping(region);
}

void pk_rt_region_export(struct pk_rt_region *region, enum pk_rt_share share, uint8_t *out) {
    if (!region->size) return;
    if (region->blank) memset(out, region->blank, region->size);
    if (region->is_borrowed) return;
    complete_base(region);
    find_others_flags(region);
    FOR_EACH_USED(at, region, region->live, region->blank) {
        set(region, out + at, unsaved_at(region, region->live, at));
    }
    if (region->is_flags) forget_left(region);
    if (share == PK_RT_OWN || region->is_flags) add_saved(region, out);
}

void pk_rt_region_settle(struct pk_rt_region *region, const uint8_t *exported) {
    region->has_shares = region->has_saved = true;
    FOR_EACH_USED(at, region, exported, region->blank) {
        add_plain(region, region->base + at, get(region, exported + at));
        add_plain(region, region->saved + at, get(region, exported + at));
    }
}

void pk_rt_region_import(struct pk_rt_region *region, const uint8_t *from, uint64_t size) {
    struct pk_rt_region theirs = *region;
    theirs.size = pk_rt_min(size, region->size);
    bool keeps_counts = is_only_added_to(region) && pk_rt_region_is_busy(region);
    if (keeps_counts) stop_mapping(region);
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
