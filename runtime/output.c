/* See output.h. */
#include "output.h"

#include "earlier.h"
#include "process/sandbox.h"
#include "snapshot.h"
#include "values.h"

#include <errno.h>

static char paths[3][PATH_MAX];
static struct pk_rt_claim claim = {.path = paths[0]};
static struct pk_rt_claim next = {.path = paths[1]};  /* while the counts move */
static struct pk_rt_claim spare = {.path = paths[2]}; /* for children */
PK_RT_HOT static bool claim_has_saved;

/* Whether a mapped file has failed, and private memory has taken its place. */
PK_RT_HOT static enum {
    HEALTHY,
    RESCUING,
    RESCUED
} health;

#define FOR_EACH_REGION(region)                                                                              \
    for (struct pk_rt_region *region = pk_rt_regions; (region) < pk_rt_regions + PK_RT_N_REGIONS; (region)++)

const struct pk_rt_claim *pk_rt_output_claim(void) {
    return claim.view.start ? &claim : NULL;
}

/* Called once the counts have left the claim. */
static void release(bool keeps_file) {
    if (!claim.view.start) return;
    bool discard = claim.is_fresh && !claim_has_saved && !keeps_file;
    if (!discard && !claim.is_lent && !pk_rt_claim_is_lost(&claim))
        pk_rt_segment_seal(claim.view, claim.path);
    pk_rt_claim_release(&claim, discard);
}

static void explain_mode(const struct pk_rt_region *region, const char *what) {
    if (!region->size) return;
    if (region->is_mapped)
        pk_rt_note("%s are mapped from %s and survive any end", what, claim.path);
    else if (region->window_size && region->is_exposed)
        pk_rt_note("%s are written to %s at exit: the program asks for its own share", what, claim.path);
    else if (region->window_size)
        pk_rt_note("%s are written to %s at exit: a thread may be in the middle of an increment", what,
                   claim.path);
    else
        pk_rt_note("%s are written to %s at exit: the link's layout rules out mapping them", what,
                   claim.path);
}

static uint64_t offset_of(const struct pk_rt_region *region) {
    return pk_rt_segment_offset((size_t)(region - pk_rt_regions));
}

static void move_claim(struct pk_rt_claim *to, struct pk_rt_claim *from) {
    char *unused_path = to->path;
    *to = *from;
    *from = (struct pk_rt_claim){.path = unused_path};
}

static void attach_regions(const struct pk_rt_claim *target, bool may_map, bool is_in_place) {
    FOR_EACH_REGION(region) {
        struct pk_rt_backing backing = {.stored = target->view.start + offset_of(region),
                                        .fd = target->fd,
                                        .file_offset = offset_of(region),
                                        .is_fresh = target->is_fresh,
                                        .may_map = may_map,
                                        .is_in_place = is_in_place};
        pk_rt_region_attach(region, &backing);
    }
    if (target->fd >= 0) pk_rt_sys_close(target->fd);
}

static void switch_to(struct pk_rt_claim *target, bool may_map, bool is_in_place) {
    attach_regions(target, may_map, is_in_place);
    pk_rt_values_attach(target->view);
    release(false);
    move_claim(&claim, target);
    claim_has_saved = false;
}

/* Busy counters cannot be mapped from another file. But one that has only unsaved counts can be renamed. */
static bool take_file_along(const struct pk_rt_name *name) {
    const struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    if (!claim.view.start || !claim.is_fresh || claim.is_lent || claim_has_saved) return false;
    if (!counters->is_mapped || !pk_rt_region_is_busy(counters) || pk_rt_claim_is_lost(&claim)) return false;
    return pk_rt_pool_adopt(&claim, name);
}

bool pk_rt_output_attach(const struct pk_rt_name *name, enum pk_rt_slot_choice choice, bool may_map) {
    bool is_renamed = choice == PK_RT_ANY_SLOT && take_file_along(name);
    if (!is_renamed && !pk_rt_pool_claim(&next, name, choice, pk_rt_values_demand)) return false;
    if (!is_renamed) switch_to(&next, may_map, false);
    if (may_map) explain_mode(&pk_rt_regions[PK_RT_COUNTERS], "counters");
    if (may_map) explain_mode(&pk_rt_regions[PK_RT_BITMAP], "MC/DC bitmaps");
    return true;
}

/* A child starts without values. Its parent's would not do either: other threads add to them during a fork.
 */
static size_t no_demand(size_t record) {
    (void)record;
    return 0;
}

/* Making or checking a file reads all the records. Each fork would then copy their page table entries, which
 * for a large program costs more than all else that a child does. Pages that nobody has written to come back
 * on demand. */
static void unmap_unchanged_records(void) {
    size_t page = pk_rt_page_size();
    struct pk_rt_span records = pk_rt_module.records;
    size_t skipped = -(uintptr_t)records.start % page;
    if (records.size <= skipped) return;
    size_t size = pk_rt_first_touched(records.start + skipped, records.size - skipped);
    if (size) pk_rt_sys_madvise(records.start + skipped, size, MADV_DONTNEED);
}

bool pk_rt_output_prepare_spare(struct pk_rt_name *name, struct pk_rt_fork *fork) {
    // A child has no use for the parent's view, and each mapping makes a fork slower.
    if (claim.view.start && !claim.skips_children && pk_rt_process->is_wiped_by_fork)
        claim.skips_children = pk_rt_sys_madvise(claim.view.start, claim.view.size, MADV_DONTFORK) == 0;
    if (health != HEALTHY) pk_rt_output_drop_spare();
    if (!spare.view.start || !pk_rt_claim_lend(&spare, fork)) {
        pk_rt_output_drop_spare();
        pk_rt_name_follow_directory(name);
        if (!pk_rt_pool_claim(&spare, name, PK_RT_CHILD_SLOT, no_demand)) return false;
        pk_rt_sys_close(spare.fd);
        spare.fd = -1;
        pk_rt_claim_lend(&spare, fork);
        unmap_unchanged_records();
    }
    FOR_EACH_REGION(region) {
        pk_rt_region_prepare_child(region, spare.view.start + offset_of(region), spare.is_fresh);
    }
    return true;
}

bool pk_rt_output_has_spare(void) {
    return spare.view.start != NULL;
}

void pk_rt_output_describe_spare(struct pk_rt_handover *handover) {
    for (size_t i = 0; i < PK_RT_N_REGIONS; i++) {
        const struct pk_rt_region *region = &pk_rt_regions[i];
        if (region->size && (!region->is_mapped || region->is_exposed)) return;
        handover->windows[i].file_pages = spare.view.start + offset_of(region);
        handover->windows[i].live = region->live;
        handover->windows[i].size = region->window_size;
    }
    handover->user = &pk_rt_note_of(spare.view)->user;
}

void pk_rt_output_take_spare(bool is_handed_over) {
    if (!is_handed_over) pk_rt_claim_sign(&spare);
    switch_to(&spare, true, is_handed_over);
    const struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    if (counters->is_mapped || !counters->window_size || counters->is_exposed) return;
    // Valgrind and QEMU cannot map pages a second time without a descriptor, and a filter may forbid it.
    claim.fd = pk_rt_claim_reopen(&claim);
    attach_regions(&claim, true, false);
}

void pk_rt_output_drop_spare(void) {
    if (spare.view.start) pk_rt_claim_disown(&spare);
}

void pk_rt_output_pause(void) {
    FOR_EACH_REGION(region) pk_rt_region_detach(region);
    pk_rt_values_attach((struct pk_rt_view){0});
}

static void point_regions_at_view(void) {
    FOR_EACH_REGION(region) region->stored = claim.view.start + offset_of(region);
}

void pk_rt_output_resume(void) {
    point_regions_at_view();
    pk_rt_values_attach(claim.view);
}

void pk_rt_output_detach(bool keeps_file) {
    pk_rt_output_pause();
    release(keeps_file);
}

void pk_rt_output_evade_store(void) {
    PK_RT_HOT static struct pk_rt_view scratch;
    if (!pk_rt_values_call_off_store() || pk_rt_sandbox_is_announced()) return;
    uint8_t *place = pk_rt_pages_new(claim.view.size);
    if (!place || !pk_rt_pages_alias(claim.view.start, claim.view.size, place)) {
        pk_rt_pages_free(place, claim.view.size);
        return;
    }
    pk_rt_values_abandon();
    pk_rt_pages_free(scratch.start, scratch.size);
    scratch = claim.view;
    pk_rt_pages_replace(scratch.start, scratch.size);
    claim.view.start = place;
    point_regions_at_view();
    pk_rt_values_follow(claim.view);
}

static bool make_room_for_values(void) {
    int fd = pk_rt_claim_reopen(&claim);
    if (fd < 0) return false;
    pk_rt_values_abandon();
    bool has_grown = pk_rt_segment_grow(&claim.view, fd, pk_rt_values_demand);
    point_regions_at_view();
    pk_rt_values_follow(claim.view);
    pk_rt_sys_close(fd);
    return has_grown;
}

void pk_rt_output_commit(bool may_open_files, bool is_final) {
    if (!pk_rt_values_publish()) {
        if (!may_open_files)
            pk_rt_note("some rare values are missing from %s: it cannot grow inside a sandbox", claim.path);
        else if (!make_room_for_values())
            pk_rt_warn("some rare values are missing from %s: it cannot grow: %s", claim.path,
                       strerror(errno));
    }
    FOR_EACH_REGION(region) pk_rt_region_commit(region, is_final);
    if (!is_final) pk_rt_values_commit();
    if (is_final && may_open_files && !claim.is_lent) pk_rt_segment_seal(claim.view, claim.path);
    claim_has_saved = true;
}

void pk_rt_output_secure(void) {
    FOR_EACH_REGION(region) {
        if (!region->is_mapped) pk_rt_region_commit(region, false);
    }
    claim_has_saved = true;
}

bool pk_rt_output_rename(const struct pk_rt_name *name) {
    return pk_rt_name_expand(name, next.path) && pk_rt_claim_rename(&claim, next.path);
}

void pk_rt_output_move_up(const struct pk_rt_name *name) {
    if (!claim.is_lent) pk_rt_pool_adopt(&claim, name);
}

/* The first run of blank pages among the claimed file's counters from `*at` on. Returns its size, or 0. */
static size_t next_blank_run(size_t *at) {
    const struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    size_t page = pk_rt_page_size(), size = 0;
    while (*at < counters->window_size && !pk_rt_is_blank(counters->live + *at, page, 0)) *at += page;
    while (*at + size < counters->window_size && pk_rt_is_blank(counters->live + *at + size, page, 0))
        size += page;
    return size;
}

/* Freeing blocks takes a system call for each run, so short ones stay once `needed` bytes are free. */
static size_t plan_holes(struct pk_rt_span *holes, size_t most_holes, uint64_t needed) {
    enum {
        WORTH_A_CALL = 128 * 1024
    };
    size_t n_holes = 0;
    uint64_t freed = 0;
    for (size_t at = 0, size; n_holes < most_holes && (size = next_blank_run(&at)); at += size) {
        if (freed >= needed && size < WORTH_A_CALL) continue;
        holes[n_holes++] = (struct pk_rt_span){pk_rt_regions[PK_RT_COUNTERS].stored + at, size};
        freed += size;
    }
    return freed >= needed ? n_holes : 0;
}

/* Another thread may have counted there since the plan was made. */
static void punch(struct pk_rt_span hole) {
    if (pk_rt_is_blank(hole.start, hole.size, 0)) pk_rt_sys_madvise(hole.start, hole.size, MADV_REMOVE);
}

bool pk_rt_output_hand_over(const struct pk_rt_name *name, struct pk_rt_written *written) {
    enum {
        MOST_HOLES = 16
    };
    if (claim.view.size < PK_RT_LARGE_SEGMENT) return false;
    FOR_EACH_REGION(region) {
        if (region->size && !region->is_mapped) return false;
    }
    // One page more pays for the longer list of extents.
    uint64_t limit = pk_rt_snapshot_size(PK_RT_UNSAVED) - pk_rt_page_size();
    struct pk_rt_span holes[MOST_HOLES];
    size_t n_holes = plan_holes(holes, MOST_HOLES, claim.view.size - pk_rt_min(limit, claim.view.size));
    if (!n_holes || !pk_rt_values_publish()) return false;
    if (pk_rt_earlier_has_made_file()) pk_rt_earlier_make_way(name, &claim.file);
    if (!pk_rt_output_rename(name)) return false;

    // Others may truncate the file now, and other threads are still counting.
    if (!written) {
        FOR_EACH_REGION(region) pk_rt_region_leave(region);
        pk_rt_values_abandon();
    } else {
        pk_rt_output_commit(false, false);
        pk_rt_output_pause();
    }
    for (size_t i = 0; i < n_holes; i++) punch(holes[i]);
    // The mapping keeps the inode from being used again, so this tells whether the file is still the claim's.
    struct stat file;
    if (written && pk_rt_sys_stat(claim.path, &file) == 0 && file.st_ino == claim.file.st_ino)
        *written = (struct pk_rt_written){.file = file};
    pk_rt_claim_release(&claim, false);
    return true;
}

void pk_rt_output_abandon(void) {
    pk_rt_output_drop_spare();
    pk_rt_values_abandon();
    pk_rt_claim_release(&claim, false);
}

void pk_rt_output_disown(void) {
    pk_rt_values_disown();
    FOR_EACH_REGION(region) pk_rt_region_disown(region);
    pk_rt_claim_disown(&claim);
}

static bool is_within(const void *address, const void *start, size_t size) {
    return (uintptr_t)address - (uintptr_t)start < size;
}

static bool make_private(struct pk_rt_view view) {
    uint8_t *pages = view.start ? pk_rt_pages_new(view.size) : NULL;
    if (!pages) return !view.start;
    pk_rt_sys_copy_readable(pages, view.start, view.size);
    return pk_rt_pages_move(pages, view.size, view.start);
}

/* A file that is whole keeps the counts so far. Otherwise the values, which are in memory too, stay due. */
static bool rescue(bool is_file_whole) {
    bool is_rescued = make_private(claim.view) && make_private(next.view) && make_private(spare.view);
    if (is_rescued && is_file_whole) pk_rt_values_commit();
    FOR_EACH_REGION(region) {
        pk_rt_region_rescue(region, is_file_whole);
        is_rescued &= !region->is_mapped;
    }
    claim_has_saved = true;
    __atomic_store_n(&health, RESCUED, __ATOMIC_RELEASE);
    return is_rescued;
}

bool pk_rt_output_rescue(const void *address) {
    bool is_ours = is_within(address, claim.view.start, claim.view.size) ||
                   is_within(address, next.view.start, next.view.size) ||
                   is_within(address, spare.view.start, spare.view.size);
    FOR_EACH_REGION(region) is_ours |= is_within(address, region->live, region->window_size);
    if (!is_ours) return false;
    // Another thread that faults meanwhile tries its instruction again.
    if (__atomic_exchange_n(&health, RESCUING, __ATOMIC_ACQUIRE) == RESCUING) return true;
    const struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    const uint8_t *end =
        claim.view.start ? claim.view.start + claim.view.size : counters->live + counters->size;
    uint8_t last_byte;
    return rescue(pk_rt_sys_copy_readable(&last_byte, end - 1, 1) == 1);
}

void pk_rt_output_recover(bool may_open_files) {
    if (may_open_files && claim.view.start && pk_rt_claim_is_overwritten(&claim)) rescue(false);
    if (__atomic_load_n(&health, __ATOMIC_ACQUIRE) != RESCUED) return;
    health = HEALTHY;
    pk_rt_output_drop_spare();
    pk_rt_output_pause();
    pk_rt_claim_release(&claim, false);
}
