/* A file is counted into by one process at a time, in place, so there is no merge at exit to wait for or to
 * tear. That process holds the file's PK_RT_IN_USE lock through its mapping, and keeps no descriptor.
 *
 * On overlayfs a mapping holds the file underneath, not the locked one, so the lock ends with the descriptor.
 * There the file's note names its user instead, and the lock only guards the reading and writing of that. */
#include "claim.h"

#include "process/bus_error.h"
#include "process/identity.h"
#include "process/sandbox.h"
#include "snapshot.h"

#include <errno.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#define OVERLAYFS 0x794c7630
#define BTRFS 0x9123683e
#define XFS 0x58465342
#define ZFS 0x2fc12fc1
#define BCACHEFS 0xca451a4e

static void identify_file_system(struct pk_rt_claim *claim) {
    PK_RT_HOT static uint32_t type; // where a filter forbids asking, the last file's is the best guess
    struct statfs system;
    if (pk_rt_sys_fstatfs(claim->fd, &system) == 0) type = (uint32_t)system.f_type;
    claim->is_on_overlay = type == OVERLAYFS;
    // XFS shares blocks with a file's copies, and an overlay may lie on any of the others.
    claim->may_copy_on_write =
        type == BTRFS || type == ZFS || type == BCACHEFS || type == XFS || type == OVERLAYFS;
}

static bool map_file(struct pk_rt_claim *claim, uint64_t size) {
    pk_rt_bus_errors_expect(); // a script may truncate any file that matches *.profraw
    void *start = pk_rt_sys_mmap(NULL, size, MAP_SHARED, claim->fd, 0);
    if (start != MAP_FAILED) claim->view = (struct pk_rt_view){start, size};
    return start != MAP_FAILED;
}

static void unmap_file(struct pk_rt_claim *claim) {
    pk_rt_pages_free(claim->view.start, claim->view.size);
    claim->view = (struct pk_rt_view){0};
}

static enum pk_rt_outcome give_up(struct pk_rt_claim *claim, enum pk_rt_outcome outcome) {
    int saved_errno = errno;
    unmap_file(claim);
    pk_rt_sys_close(claim->fd);
    errno = saved_errno;
    return outcome;
}

/* Opens, locks and maps the file. Unless that is done, nothing is left open. */
static enum pk_rt_outcome open_idle_file(struct pk_rt_claim *claim, int flags) {
    claim->view = (struct pk_rt_view){0};
    claim->is_fresh = claim->is_lent = claim->skips_children = false;
    claim->fd = pk_rt_open(claim->path, O_RDWR | O_NONBLOCK | flags);
    if (claim->fd < 0 && errno == ENOENT && !flags) return PK_RT_ABSENT;
    // A file that is someone else's leaves the other slots; a directory that is closed does not.
    if (claim->fd < 0) {
        int cause = errno;
        bool is_others = cause != EMFILE && cause != ENFILE && pk_rt_exists(claim->path);
        errno = cause;
        return is_others ? PK_RT_UNAVAILABLE : PK_RT_FAILED;
    }
    if (!pk_rt_try_file_lock(claim->fd, PK_RT_IN_USE))
        return give_up(claim, errno == EAGAIN ? PK_RT_UNAVAILABLE : PK_RT_FAILED);
    if (pk_rt_sys_fstat(claim->fd, &claim->file) != 0) return give_up(claim, PK_RT_FAILED);
    // The holder of the lock, or `merge --watch`, may have taken the file away since it was opened.
    if (!S_ISREG(claim->file.st_mode) || !pk_rt_names_file(claim->path, &claim->file))
        return give_up(claim, PK_RT_UNAVAILABLE);
    if (claim->file.st_size && !map_file(claim, (uint64_t)claim->file.st_size))
        return give_up(claim, PK_RT_FAILED);
    identify_file_system(claim);
    return PK_RT_DONE;
}

enum content {
    NOTHING,
    OWN_SEGMENT,
    USED_SEGMENT,
    ONE_PROFILE, /* of any module, by any runtime */
    SEVERAL_PROFILES,
    DAMAGE
};

static bool is_zero_from(struct pk_rt_view view, uint64_t offset) {
    return offset == view.size || pk_rt_is_blank(view.start + offset, view.size - offset, 0);
}

/* A process stays a file's user through its exit. If it cannot be asked after, its seal shows that it has
 * ended. */
static bool has_user(const struct pk_rt_note *note) {
    return pk_rt_identity_is_alive(note->user) && !(note->seal && pk_rt_identity_is_foreign(note->user));
}

static enum content examine(const struct pk_rt_claim *claim) {
    struct pk_rt_view view = claim->view;
    struct pk_rt_profile profile;
    if (!view.size) return NOTHING;
    if (!pk_rt_profile_parse(&profile, view.start, view.size)) return DAMAGE;
    uint64_t end = pk_rt_segment_extent(&profile, view.size);
    if (!end) return DAMAGE;
    const struct pk_rt_note *note = pk_rt_segment_note(&profile);
    if (note && claim->is_on_overlay && has_user(note)) return USED_SEGMENT;
    // A kill leaves zeros at the end of a file that was growing, and an empty profile in one that was new.
    if (!is_zero_from(view, end)) return SEVERAL_PROFILES;
    if (!profile.n_records && !profile.shape.counters_size) return NOTHING;
    return pk_rt_segment_is_own(&profile) ? OWN_SEGMENT : ONE_PROFILE;
}

/* No tool could read the file, and it would fail every merge of its directory, under any name. */
static bool delete_damaged_file(const struct pk_rt_claim *claim) {
    if (pk_rt_sys_unlink(claim->path) != 0) return false;
    pk_rt_warn("%s was not a valid profile; deleted it", claim->path);
    return true;
}

static void begin_use(struct pk_rt_claim *claim) {
    struct pk_rt_note *note = pk_rt_note_of(claim->view);
    claim->n_claims = note->n_claims;
    note->user = claim->is_on_overlay ? pk_rt_identity(pk_rt_process) : 0;
}

/* Reserved blocks are no use where each write takes new ones. Btrfs can be told otherwise for an empty file.
 */
static void ask_for_writes_in_place(int fd) {
    int flags = 0;
    if (pk_rt_sys_ioctl(fd, FS_IOC_GETFLAGS, &flags) != 0) return;
    flags |= FS_NOCOW_FL;
    pk_rt_sys_ioctl(fd, FS_IOC_SETFLAGS, &flags);
}

static enum pk_rt_outcome fill_empty_file(struct pk_rt_claim *claim, pk_rt_demand *demand, bool is_named) {
    if (claim->may_copy_on_write) ask_for_writes_in_place(claim->fd);
    uint64_t size = pk_rt_layout_is_consistent() ? pk_rt_segment_create(claim->fd, demand, is_named) : 0;
    if (!size || !map_file(claim, size)) {
        pk_rt_cut(claim->fd, 0);
        return give_up(claim, PK_RT_FAILED);
    }
    claim->is_fresh = true;
    begin_use(claim);
    return PK_RT_DONE;
}

/* A new file whose name another process has taken first. Many that start at once would otherwise each write a
 * file for each slot. */
PK_RT_HOT static struct pk_rt_claim nameless;

static enum pk_rt_outcome make_nameless_file(struct pk_rt_claim *claim, pk_rt_demand *demand) {
    if (nameless.view.start) {
        nameless.slot = claim->slot;
        *claim = nameless;
        nameless.view.start = NULL;
        return PK_RT_DONE;
    }
    claim->fd = pk_rt_open_unnamed(claim->path);
    if (claim->fd < 0) return PK_RT_ABSENT;
    if (!pk_rt_try_file_lock(claim->fd, PK_RT_IN_USE) || pk_rt_sys_fstat(claim->fd, &claim->file) != 0)
        return give_up(claim, PK_RT_FAILED);
    identify_file_system(claim);
    return fill_empty_file(claim, demand, false);
}

/* Makes a file that nobody sees until it is whole. PK_RT_ABSENT if the system has no way to. */
static enum pk_rt_outcome make_file_unseen(struct pk_rt_claim *claim, pk_rt_demand *demand) {
    enum pk_rt_outcome outcome = make_nameless_file(claim, demand);
    if (outcome != PK_RT_DONE || pk_rt_give_name(claim->fd, claim->path)) return outcome;
    if (errno != EEXIST) return give_up(claim, PK_RT_ABSENT);
    nameless = *claim;
    claim->view = (struct pk_rt_view){0};
    return PK_RT_UNAVAILABLE;
}

void pk_rt_claim_end_search(void) {
    if (nameless.view.start) give_up(&nameless, PK_RT_DONE);
}

static enum pk_rt_outcome make_file(struct pk_rt_claim *claim, pk_rt_demand *demand) {
    if (!pk_rt_layout_is_consistent()) return PK_RT_FAILED;
    enum pk_rt_outcome outcome = make_file_unseen(claim, demand);
    if (outcome != PK_RT_ABSENT) return outcome;
    outcome = open_idle_file(claim, O_CREAT);
    if (outcome != PK_RT_DONE) return outcome;
    return claim->view.size ? give_up(claim, PK_RT_UNAVAILABLE) : fill_empty_file(claim, demand, true);
}

static enum pk_rt_outcome replace_damaged_file(struct pk_rt_claim *claim, pk_rt_demand *demand) {
    bool is_deleted = delete_damaged_file(claim);
    give_up(claim, PK_RT_UNAVAILABLE);
    return is_deleted ? make_file(claim, demand) : PK_RT_UNAVAILABLE;
}

static enum pk_rt_outcome reuse_segment(struct pk_rt_claim *claim, pk_rt_demand *demand, bool is_trusted) {
    enum {
        STAT_BLOCK_SIZE = 512
    };
    // A temporal profile is one run's trace, so runs cannot share it.
    if (pk_rt_module.version_word & PK_RT_TEMPORAL) return give_up(claim, PK_RT_UNAVAILABLE);
    bool may_have_holes =
        claim->file.st_blocks * STAT_BLOCK_SIZE < claim->file.st_size; // as after a sparse copy
    if (may_have_holes && pk_rt_segment_reserve(claim->fd, 0, claim->view.size) == PK_RT_NO_ROOM)
        return give_up(claim, PK_RT_FAILED);
    if (!pk_rt_segment_open(claim->view, &claim->file, is_trusted))
        return replace_damaged_file(claim, demand);
    begin_use(claim);
    return PK_RT_DONE;
}

enum pk_rt_outcome pk_rt_claim_take(struct pk_rt_claim *claim, pk_rt_demand *demand, bool is_trusted) {
    enum pk_rt_outcome outcome = open_idle_file(claim, 0);
    if (outcome == PK_RT_ABSENT) return make_file(claim, demand);
    if (outcome != PK_RT_DONE) return outcome;
    switch (examine(claim)) {
    case OWN_SEGMENT: return reuse_segment(claim, demand, is_trusted);
    case DAMAGE: return replace_damaged_file(claim, demand);
    case NOTHING:
        unmap_file(claim);
        pk_rt_cut(claim->fd, 0);
        return fill_empty_file(claim, demand, true);
    default: return give_up(claim, PK_RT_UNAVAILABLE);
    }
}

enum pk_rt_outcome pk_rt_claim_absorb(struct pk_rt_claim *claim, void (*secure)(void)) {
    enum pk_rt_outcome outcome = open_idle_file(claim, 0);
    if (outcome != PK_RT_DONE) return outcome;
    enum content content = examine(claim);
    struct pk_rt_profile profile;
    bool is_own =
        content == ONE_PROFILE && pk_rt_profile_parse_own(&profile, claim->view.start, claim->view.size);
    if (content == OWN_SEGMENT && pk_rt_segment_is_intact(claim->view, false))
        is_own = pk_rt_profile_parse(&profile, claim->view.start, claim->view.size);
    if (content == NOTHING) pk_rt_sys_unlink(claim->path);
    if (content == DAMAGE || (content == OWN_SEGMENT && !is_own)) delete_damaged_file(claim);
    if (!is_own || (pk_rt_module.version_word & PK_RT_TEMPORAL)) return give_up(claim, PK_RT_UNAVAILABLE);
    // In this order, a kill cannot leave the counts in two files.
    bool is_deleted = pk_rt_sys_unlink(claim->path) == 0;
    struct pk_rt_sink header = {.put = pk_rt_sink_to_memory, .memory = claim->view.start};
    if (!is_deleted) pk_rt_image_put_empty_header(&header, claim->view.size);
    pk_rt_snapshot_merge(&profile, claim->view.size);
    if (secure) secure();
    if (!is_deleted) pk_rt_cut(claim->fd, 0);
    return give_up(claim, PK_RT_DONE);
}

bool pk_rt_claim_is_held(struct pk_rt_claim *claim) {
    enum pk_rt_outcome outcome = open_idle_file(claim, 0);
    if (outcome != PK_RT_DONE) return outcome == PK_RT_UNAVAILABLE;
    bool is_held = examine(claim) == USED_SEGMENT;
    give_up(claim, PK_RT_DONE);
    return is_held;
}

/* Where a write takes new blocks, a full disk would raise SIGBUS. */
static bool can_write_counts(struct pk_rt_claim *claim) {
    enum {
        POPULATE_WRITE = 23 // MADV_POPULATE_WRITE, which older headers lack
    };
    identify_file_system(claim);
    struct pk_rt_shape shape = pk_rt_segment_shape();
    uint8_t *counts = claim->view.start + shape.counters_at;
    return !claim->may_copy_on_write ||
           pk_rt_sys_madvise(counts, shape.symbols_at - shape.counters_at, POPULATE_WRITE) == 0;
}

static bool is_own_segment(const struct pk_rt_claim *claim) {
    enum content content = examine(claim);
    if (content != OWN_SEGMENT && content != USED_SEGMENT) return false;
    struct pk_rt_profile profile;
    return claim->view.size > pk_rt_segment_shape().symbols_at &&
           pk_rt_profile_parse(&profile, claim->view.start, claim->view.size) &&
           pk_rt_segment_is_own(&profile);
}

bool pk_rt_claim_intrude(struct pk_rt_claim *claim) {
    claim->view = (struct pk_rt_view){0};
    claim->fd = pk_rt_open(claim->path, O_RDWR | O_NONBLOCK);
    if (claim->fd < 0) return false;
    bool is_mapped =
        pk_rt_sys_fstat(claim->fd, &claim->file) == 0 && map_file(claim, (uint64_t)claim->file.st_size);
    bool is_usable = is_mapped && is_own_segment(claim) && can_write_counts(claim);
    for (size_t i = 0; is_usable && i < PK_RT_N_REGIONS; i++) {
        pk_rt_region_attach(&pk_rt_regions[i],
                            &(struct pk_rt_backing){.stored = claim->view.start + pk_rt_segment_offset(i)});
        pk_rt_region_commit(&pk_rt_regions[i], false);
        pk_rt_region_detach(&pk_rt_regions[i]);
    }
    give_up(claim, PK_RT_DONE);
    return is_usable;
}

void pk_rt_claim_succeed(struct pk_rt_claim *claim, uint64_t n_claims,
                         void (*read)(const uint8_t *counters)) {
    if (open_idle_file(claim, 0) != PK_RT_DONE) return;
    bool is_whole = examine(claim) == OWN_SEGMENT && pk_rt_segment_is_intact(claim->view, false);
    struct pk_rt_note *note = is_whole ? pk_rt_note_of(claim->view) : NULL;
    if (note && note->n_claims == n_claims && !note->seal) {
        note->n_claims++;
        read(claim->view.start + pk_rt_segment_shape().counters_at);
    }
    give_up(claim, PK_RT_DONE);
}

static bool is_as_claimed(const struct pk_rt_claim *claim) {
    struct stat file;
    if (pk_rt_sys_stat(claim->path, &file) != 0 || file.st_ino != claim->file.st_ino) return false;
    return (uint64_t)file.st_size == claim->view.size &&
           pk_rt_note_of(claim->view)->n_claims == claim->n_claims;
}

/* The lock is the lender's and the borrower's at once, so the note has to say whether the borrower lives. */
static bool take_back(struct pk_rt_claim *claim, struct pk_rt_fork *fork) {
    if (!is_as_claimed(claim)) return false;
    struct pk_rt_note *note = pk_rt_note_of(claim->view);
    uint64_t borrower = note->user;
    if (borrower != fork->ended_child && pk_rt_identity_is_alive(borrower)) return false;
    fork->ended_child = borrower;
    // The borrower may have been killed while it changed the value data.
    if (note->generation != claim->generation && !pk_rt_segment_is_intact(claim->view, false)) return false;
    PK_RT_UPDATE(claim->is_fresh, false);
    return true;
}

bool pk_rt_claim_lend(struct pk_rt_claim *claim, struct pk_rt_fork *fork) {
    int fd = -1;
    bool is_free = !claim->is_lent;
    if (claim->is_lent && !(pk_rt_module.version_word & PK_RT_TEMPORAL)) {
        fd = claim->is_on_overlay ? pk_rt_claim_reopen(claim) : -1;
        bool is_locked = !claim->is_on_overlay || (fd >= 0 && pk_rt_try_file_lock(fd, PK_RT_IN_USE));
        is_free = is_locked && take_back(claim, fork);
    }
    if (is_free) {
        struct pk_rt_note *note = pk_rt_note_of(claim->view);
        PK_RT_UPDATE(claim->is_lent, true);
        PK_RT_UPDATE(claim->generation, note->generation);
        if (!fork->parent) fork->parent = pk_rt_identity(pk_rt_process);
        note->user = fork->parent; // until the child signs
    }
    if (fd >= 0) pk_rt_sys_close(fd);
    return is_free;
}

void pk_rt_claim_sign(struct pk_rt_claim *claim) {
    pk_rt_note_of(claim->view)->user = pk_rt_identity_of_child(pk_rt_process);
}

bool pk_rt_claim_is_lost(const struct pk_rt_claim *claim) {
    return !pk_rt_names_file(claim->path, &claim->file);
}

bool pk_rt_claim_is_overwritten(const struct pk_rt_claim *claim) {
    struct stat file;
    if (pk_rt_sys_stat(claim->path, &file) != 0 || file.st_ino != claim->file.st_ino) return false;
    if ((uint64_t)file.st_size < claim->view.size) return true;
    const struct pk_rt_note *note = pk_rt_note_of(claim->view);
    return note->signature != pk_rt_image_signature() || note->n_claims != claim->n_claims;
}

bool pk_rt_claim_rename(struct pk_rt_claim *claim, const char *path) {
    if (strcmp(claim->path, path) == 0) return true;
    if (pk_rt_sys_rename(claim->path, path) != 0) return false;
    memcpy(claim->path, path, strlen(path) + 1);
    return true;
}

int pk_rt_claim_reopen(const struct pk_rt_claim *claim) {
    int fd = pk_rt_open(claim->path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return -1;
    struct stat file;
    if (pk_rt_sys_fstat(fd, &file) == 0 && file.st_dev == claim->file.st_dev &&
        file.st_ino == claim->file.st_ino)
        return fd;
    pk_rt_sys_close(fd);
    return -1;
}

/* The lock is still held if a child shares the mapping. */
static bool is_unused_since(const struct pk_rt_claim *claim, int fd) {
    struct pk_rt_note note;
    uint64_t note_at = pk_rt_round_up(pk_rt_image_records_end(), 8);
    if (!pk_rt_try_file_lock(fd, PK_RT_IN_USE) ||
        pk_rt_sys_pread(fd, &note, sizeof note, note_at) != sizeof note)
        return false;
    struct stat file; // where the lock is not held, as on overlayfs, another profile may have been appended
    bool has_grown = pk_rt_sys_fstat(fd, &file) != 0 || (uint64_t)file.st_size != note.size;
    return !has_grown && note.n_claims == claim->n_claims && !note.user && !pk_rt_claim_is_lost(claim);
}

static bool is_surely_unshared(const struct pk_rt_claim *claim) {
    if (claim->is_lent || pk_rt_process->has_children) return false;
    return !pk_rt_claim_is_lost(claim) && !pk_rt_claim_is_overwritten(claim);
}

void pk_rt_claim_disown(struct pk_rt_claim *claim) {
    if (claim->skips_children || pk_rt_sandbox_is_announced())
        claim->view = (struct pk_rt_view){0};
    else
        unmap_file(claim);
}

void pk_rt_claim_release(struct pk_rt_claim *claim, bool discard) {
    if (!claim->view.start) return;
    if (claim->is_on_overlay || claim->is_lent) pk_rt_note_of(claim->view)->user = 0;
    int fd = discard ? pk_rt_claim_reopen(claim) : -1;
    // After setuid, a file that this user cannot read would fail the user's merge.
    if (discard && fd < 0 && errno == EACCES && is_surely_unshared(claim)) pk_rt_sys_unlink(claim->path);
    unmap_file(claim);
    if (fd < 0) return;
    if (is_unused_since(claim, fd)) pk_rt_sys_unlink(claim->path);
    pk_rt_sys_close(fd);
}
