/* Choosing among a name's slots, at a cost that does not grow with the number of processes that hold one. */
#include "pool.h"

#include "snapshot.h"
#include "tail.h"

#include <errno.h>

enum {
    /* For a child, the first slots are tried, which short-lived children pass on to each other, and then the
     * others from the child's own number on, which its living siblings have not reached. */
    FIRST_CHILD_SLOTS = 4,
    /* Any other process tries the first slots, and then random ones from a range that keeps doubling. */
    FIRST_SLOTS = 16,
    TRIES_PER_RANGE = 4,
    MOST_DOUBLINGS = 24,
};

static char other_path[PATH_MAX]; /* not on the stack, which may be a small thread's */
static struct pk_rt_claim other = {.path = other_path};

/* Each slot is a whole profile on disk, where LLVM's runtime has none until the child exits. */
static unsigned n_child_slots(void) {
    enum {
        FEWEST = 16,
        MOST = 64,
        DISK_BYTES = 256 << 20
    };
    return (unsigned)pk_rt_max(FEWEST, pk_rt_min(MOST, DISK_BYTES / pk_rt_segment_shape().symbols_at));
}

/* The last child got no slot, so for the next ones only a few are tried, each time others. */
PK_RT_HOT static bool is_crowded;

/* By this process and its ancestors, but for those that went on in an earlier child's slot. */
PK_RT_HOT static unsigned n_children;

void pk_rt_pool_expect_child(void) {
    n_children++;
}

/* Returns false when there is no more to try. */
static bool choose_slot(const struct pk_rt_name *name, enum pk_rt_slot_choice choice, unsigned attempt,
                        unsigned *slot) {
    unsigned childs_number = (unsigned)pk_rt_max(n_children, FIRST_CHILD_SLOTS);
    *slot = attempt;
    if (choice == PK_RT_LASTING_SLOT) return attempt < pk_rt_min(name->n_lasting_slots, FIRST_SLOTS);
    if (choice == PK_RT_CHILD_SLOT && is_crowded) {
        *slot = (2 * childs_number + attempt) % n_child_slots();
        return attempt < 2;
    }
    if (choice == PK_RT_CHILD_SLOT) {
        if (attempt < FIRST_CHILD_SLOTS) return true;
        unsigned number = childs_number + attempt - 2 * FIRST_CHILD_SLOTS;
        *slot = FIRST_CHILD_SLOTS + number % (n_child_slots() - FIRST_CHILD_SLOTS);
        return attempt < n_child_slots();
    }
    if (is_crowded) *slot += n_child_slots(); // living relatives have those
    if (attempt < FIRST_SLOTS) return true;
    unsigned n_doublings = (attempt - FIRST_SLOTS) / TRIES_PER_RANGE;
    if (n_doublings >= MOST_DOUBLINGS) return false;
    uint64_t seed = (uint64_t)pk_rt_sys_getpid() * (attempt + 1) + attempt;
    *slot = FIRST_SLOTS + (unsigned)pk_rt_hash_slot(seed, (uint32_t)FIRST_SLOTS << n_doublings);
    return true;
}

static bool search(struct pk_rt_claim *claim, const struct pk_rt_name *name, enum pk_rt_slot_choice choice,
                   pk_rt_demand *demand) {
    n_children += choice == PK_RT_CHILD_SLOT;
    for (unsigned attempt = 0; choose_slot(name, choice, attempt, &claim->slot); attempt++) {
        if (!pk_rt_name_slot(name, claim->slot, claim->path)) return false;
        enum pk_rt_outcome outcome = pk_rt_claim_take(claim, demand, choice == PK_RT_CHILD_SLOT);
        if (outcome == PK_RT_UNAVAILABLE) continue;
        is_crowded = false;
        return outcome == PK_RT_DONE;
    }
    is_crowded |= choice == PK_RT_CHILD_SLOT;
    errno = EAGAIN;
    return false;
}

bool pk_rt_pool_claim(struct pk_rt_claim *claim, const struct pk_rt_name *name, enum pk_rt_slot_choice choice,
                      pk_rt_demand *demand) {
    bool is_claimed = search(claim, name, choice, demand);
    pk_rt_claim_end_search();
    return is_claimed;
}

bool pk_rt_pool_adopt(struct pk_rt_claim *claim, const struct pk_rt_name *name) {
    unsigned slot;
    for (unsigned attempt = 0; choose_slot(name, PK_RT_ANY_SLOT, attempt, &slot); attempt++) {
        // If the pool has a file, the exit can move the counts there.
        if (slot && name->n_lasting_slots) slot += name->n_lasting_slots - 1;
        if (!pk_rt_name_slot(name, slot, other.path)) return false;
        if (attempt == 0) pk_rt_make_parents(other.path);
        if (pk_rt_claim_rename(claim, other.path)) {
            claim->slot = slot;
            return true;
        }
        if (errno != EEXIST) return false;
    }
    return false;
}

enum pk_rt_outcome pk_rt_pool_absorb(const struct pk_rt_name *name, unsigned slot, void (*secure)(void)) {
    return pk_rt_name_slot(name, slot, other.path) ? pk_rt_claim_absorb(&other, secure) : PK_RT_FAILED;
}

/* Listing the directory would cost as much as it is large, so this stops at a run of absent slots. A file
 * that is missed is still a valid profile. */
bool pk_rt_pool_sweep(const struct pk_rt_name *name, unsigned first, void (*secure)(void)) {
    enum {
        LONGEST_GAP = 2,
        LONGEST_GAP_AMONG_CHILDREN = 512
    };
    unsigned longest_gap =
        (unsigned)pk_rt_min(LONGEST_GAP + (uint64_t)n_children, LONGEST_GAP_AMONG_CHILDREN);
    bool has_found_any = false;
    for (unsigned slot = first, gap = 0; gap < longest_gap; slot++) {
        enum pk_rt_outcome outcome = pk_rt_pool_absorb(name, slot, secure);
        if (outcome == PK_RT_FAILED) break;
        has_found_any |= outcome == PK_RT_DONE;
        gap = outcome == PK_RT_ABSENT ? gap + 1 : 0;
        if (slot >= FIRST_SLOTS && !gap) longest_gap = (unsigned)pk_rt_max(longest_gap, FIRST_SLOTS);
    }
    return has_found_any;
}

void pk_rt_pool_succeed(const struct pk_rt_name *name, unsigned slot, uint64_t n_claims,
                        void (*read)(const uint8_t *counters)) {
    if (pk_rt_name_slot(name, slot, other.path)) pk_rt_claim_succeed(&other, n_claims, read);
}

bool pk_rt_pool_intrude(const struct pk_rt_name *name) {
    return pk_rt_name_slot(name, 0, other.path) && pk_rt_claim_intrude(&other);
}

bool pk_rt_pool_is_held(const struct pk_rt_name *name, unsigned slot) {
    return pk_rt_name_slot(name, slot, other.path) && pk_rt_claim_is_held(&other);
}

bool pk_rt_pool_has_directory(const struct pk_rt_name *name) {
    if (!pk_rt_name_expand(name, other.path)) return false;
    char *slash = strrchr(other.path, '/');
    if (!slash) return true;
    slash[1] = '\0';
    return pk_rt_exists(other.path);
}

/* A file system without locks may be why the caller is here, so only contention is a failure. */
static bool lock_for_appending(int fd, const struct pk_rt_name *name) {
    if (!pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING)) return errno != EAGAIN;
    return !name->n_lasting_slots || pk_rt_try_file_lock(fd, PK_RT_IN_USE);
}

bool pk_rt_pool_append(const struct pk_rt_name *name, struct pk_rt_written *written) {
    if (!pk_rt_layout_is_consistent() || !pk_rt_name_expand(name, other.path)) return false;
    for (;;) {
        int fd = pk_rt_open(other.path, (name->is_packed ? O_WRONLY : O_RDWR) | O_CREAT | O_NONBLOCK);
        if (fd < 0) return false;
        bool is_locked = lock_for_appending(fd, name);
        bool is_gone =
            is_locked && pk_rt_sys_fstat(fd, &other.file) == 0 && !pk_rt_names_file(other.path, &other.file);
        if (is_locked && !is_gone && !name->is_packed) pk_rt_tail_take(fd);
        bool is_written = is_locked && !is_gone && pk_rt_snapshot_to_file(fd, written);
        // A child that another thread has just made may share the descriptor.
        pk_rt_unlock_file(fd, PK_RT_APPENDING);
        if (name->n_lasting_slots) pk_rt_unlock_file(fd, PK_RT_IN_USE);
        int saved_errno = errno;
        if (pk_rt_sys_close(fd) != 0) return false;
        errno = saved_errno;
        if (!is_gone) return is_written;
    }
}
