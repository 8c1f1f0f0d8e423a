/* Moving the counters, the bitmap and the values between memory and a claimed segment, together. */
#include "output.h"

#include "pool.h"
#include "snapshot.h"
#include "values.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct pk_rt_claim claim;
static struct pk_rt_claim next; /* not on the stack, which may be a small thread's */
static bool claim_may_map, claim_has_saved;

#define FOR_EACH_REGION(region)                                                                              \
    for (struct pk_rt_region *region = pk_rt_regions; (region) < pk_rt_regions + PK_RT_N_REGIONS; (region)++)

/* Called once the counts have left the claim. */
static void release(void) {
    if (!claim.view.start) return;
    bool is_unused = claim.is_fresh && !claim_has_saved;
    if (!is_unused && !pk_rt_claim_is_lost(&claim)) pk_rt_output_seal();
    pk_rt_claim_release(&claim, is_unused);
}

static void explain_mode(const struct pk_rt_region *region, const char *what) {
    if (!region->size || !claim_may_map) return;
    if (region->is_mapped)
        pk_rt_note("%s are mapped from %s and survive any end", what, claim.path);
    else if (region->window_size)
        pk_rt_note("%s are written to %s at exit: the program asks for its own share", what, claim.path);
    else
        pk_rt_note("%s are written to %s at exit: the link's layout rules out mapping them", what,
                   claim.path);
}

static uint64_t offset_of(const struct pk_rt_region *region) {
    struct pk_rt_shape shape = pk_rt_segment_shape();
    return region == &pk_rt_regions[PK_RT_COUNTERS] ? shape.counters_at : shape.bitmap_at;
}

static void move_to_next(void) {
    FOR_EACH_REGION(region) {
        struct pk_rt_backing backing = {.stored = next.view.start + offset_of(region),
                                        .fd = next.fd,
                                        .file_offset = next.offset + offset_of(region),
                                        .is_fresh = next.is_fresh,
                                        .may_map = claim_may_map};
        pk_rt_region_attach(region, &backing);
    }
    pk_rt_claim_settle(&next);
    pk_rt_values_attach(next.view);
    release();
    claim = next;
    claim_has_saved = false;
}

bool pk_rt_output_attach(const struct pk_rt_name *name, bool may_map) {
    if (!pk_rt_pool_claim(&next, name, pk_rt_values_demand)) return false;
    claim_may_map = may_map;
    move_to_next();
    explain_mode(&pk_rt_regions[PK_RT_COUNTERS], "counters");
    explain_mode(&pk_rt_regions[PK_RT_BITMAP], "MC/DC bitmaps");
    return true;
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

void pk_rt_output_detach(void) {
    pk_rt_output_pause();
    release();
}

const char *pk_rt_output_path(void) {
    return claim.view.start ? claim.path : NULL;
}

bool pk_rt_output_is_lost(void) {
    return pk_rt_claim_is_lost(&claim);
}

/* Grows the segment, or else moves on through the file: its last segment can grow, and a new one fits. */
static bool make_room_for_values(void) {
    for (;;) {
        pk_rt_values_abandon();
        bool has_grown = pk_rt_claim_grow(&claim, pk_rt_values_demand);
        point_regions_at_view();
        pk_rt_values_follow(claim.view);
        if (has_grown) return true;
        if (!pk_rt_pool_claim_later(&next, &claim, pk_rt_values_demand)) return false;
        move_to_next();
        if (pk_rt_values_publish() || claim.is_fresh) return true;
    }
}

void pk_rt_output_commit(bool may_open_files, bool is_final) {
    if (!pk_rt_values_publish()) {
        if (!may_open_files)
            pk_rt_note("some rare values are missing from %s: it cannot grow inside a sandbox", claim.path);
        else if (!make_room_for_values())
            pk_rt_warn("some rare values are missing from %s: it cannot grow: %s", claim.path,
                       strerror(errno));
    }
    FOR_EACH_REGION(region) {
        if (!is_final || !region->is_mapped) pk_rt_region_commit(region);
    }
    if (!is_final) pk_rt_values_commit();
    claim_has_saved = true;
}

void pk_rt_output_seal(void) {
    if (claim.view.start) pk_rt_segment_seal(claim.view, claim.path);
}

void pk_rt_output_abandon(void) {
    pk_rt_values_abandon();
    pk_rt_claim_release(&claim, false);
}

void pk_rt_output_disown(void) {
    pk_rt_values_disown();
    FOR_EACH_REGION(region) pk_rt_region_disown(region);
    pk_rt_claim_release(&claim, false);
}

static bool write_in_order(int fd, const uint8_t *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = write(fd, bytes + done, size - done);
        if (n < 0 && errno == EINTR) continue;
        if (n <= 0) return false;
        done += (size_t)n;
    }
    return true;
}

/* Writes to `file` if there is one, else to `fd`. */
static bool write_snapshot(FILE *file, int fd, bool is_shared) {
    if (!pk_rt_module_is_consistent()) return false;
    size_t size = (size_t)pk_rt_snapshot_size(PK_RT_UNSAVED);
    uint8_t *snapshot = pk_rt_pages_new(size);
    if (!snapshot) return false;
    pk_rt_snapshot_write(PK_RT_UNSAVED, snapshot, size);
    bool is_written;
    if (is_shared)
        is_written = pk_rt_pool_append(fd, snapshot, size);
    else if (file)
        is_written = fwrite(snapshot, 1, size, file) == size && fflush(file) == 0;
    else
        is_written = write_in_order(fd, snapshot, size);
    if (is_written) pk_rt_snapshot_settle(snapshot);
    pk_rt_pages_free(snapshot, size);
    return is_written;
}

bool pk_rt_output_append(const struct pk_rt_name *name, bool is_stream) {
    if (!pk_rt_name_expand(name, 0, next.path)) return false;
    int fd = pk_rt_open(next.path, O_WRONLY | O_CREAT | (is_stream ? O_APPEND : O_NONBLOCK));
    if (fd < 0) return false;
    bool is_written = write_snapshot(NULL, fd, !is_stream);
    return close(fd) == 0 && is_written;
}

bool pk_rt_output_print(FILE *file, bool is_shared) {
    return fflush(file) == 0 && write_snapshot(file, fileno(file), is_shared);
}
