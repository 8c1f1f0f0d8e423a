/* What instrumented code calls. A hit on a known value takes no lock, and in the thread that
 * first saw the value, no atomic instruction either.
 *
 * A signal's handler may write the profile or exit, and needs the lock for that. So a hit holds signals off
 * while it has the lock, unless it only copies a count to the file, which a visit can interrupt. */
#include "core/interface.h"
#include "output.h"
#include "process/sandbox.h"
#include "values.h"
#include "visit.h"

#include <errno.h>

struct hit {
    const uint8_t *record;
    uint32_t site;
    uint64_t value, count;
};

/* Hits that cannot be counted yet. */
struct backlog {
    volatile size_t length;
    struct hit *hits;
};

enum {
    BACKLOG_HITS = 1024,
    N_SHARED = 4
};
static struct hit hits[1 + N_SHARED][BACKLOG_HITS];

/* The runtime has not started, or this very thread is inside it. Only the lock's owner gets here after the
 * start, so this backlog needs no lock of its own. */
static struct backlog own_backlog = {.hits = hits[0]};

/* The lock's owner has stalled. The host may have suspended it, as a garbage collector does, and may not
 * resume it until the waiting thread has finished. There are several of these backlogs because a thread
 * may be suspended while it holds one, too. */
static struct backlog shared_backlogs[N_SHARED] = {
    {.hits = hits[1]}, {.hits = hits[2]}, {.hits = hits[3]}, {.hits = hits[4]}};
PK_RT_HOT static struct pk_rt_lock shared_locks[N_SHARED];
PK_RT_HOT static unsigned stall_ms; /* how long some thread has waited in vain for the present owner */

/* False if the backlog is full. */
static bool put_off(struct backlog *backlog, struct hit hit) {
    size_t length = backlog->length;
    for (struct hit *known = backlog->hits; known < backlog->hits + length; known++) {
        if (known->count && known->record == hit.record && known->site == hit.site &&
            known->value == hit.value) {
            known->count += hit.count;
            return true;
        }
    }
    if (length == BACKLOG_HITS) return false;
    backlog->length = length + 1;
    backlog->hits[length] = hit;
    return true;
}

static void count_locked(const void *subject) {
    struct hit hit = *(const struct hit *)subject;
    // With correlation, or in an object of another layout, the pointer is not to one of our records.
    size_t offset = (uintptr_t)hit.record - pk_rt_value_index.records;
    if (offset >= pk_rt_value_index.records_size || offset % pk_rt_module.record->size) return;
    size_t index = offset / pk_rt_module.record->size;
    if (pk_rt_function_find(index) || pk_rt_record_is_sound(hit.record))
        pk_rt_values_add(index, hit.site, &hit.value, hit.count);
}

/* A signal handler may add a hit at any moment, so the backlog is emptied only if it has not grown. */
static void work_off(struct backlog *backlog) {
    for (size_t done = 0, length; (length = backlog->length);) {
        for (; done < length; done++) {
            struct hit hit = backlog->hits[done];
            hit.count = __atomic_exchange_n(&backlog->hits[done].count, 0, __ATOMIC_RELAXED);
            if (hit.count) count_locked(&hit);
        }
        if (__sync_bool_compare_and_swap(&backlog->length, done, 0)) return;
    }
}

void pk_rt_values_catch_up(void) {
    __atomic_store_n(&stall_ms, 0, __ATOMIC_RELAXED);
    for (size_t i = 0; i < N_SHARED; i++) {
        if (!shared_backlogs[i].length || !pk_rt_lock_within(&shared_locks[i], 0)) continue;
        work_off(&shared_backlogs[i]);
        pk_rt_unlock(&shared_locks[i]);
    }
    work_off(&own_backlog);
}

void pk_rt_values_drop_backlog(void) {
    own_backlog.length = 0;
    for (size_t i = 0; i < N_SHARED; i++) {
        shared_backlogs[i].length = 0;
        pk_rt_unlock(&shared_locks[i]);
    }
}

/* Only the first hit of a stall waits. */
static bool lock_within(unsigned patience_ms) {
    if (__atomic_load_n(&stall_ms, __ATOMIC_RELAXED) >= patience_ms) return pk_rt_try_lock(&pk_rt_state_lock);
    if (pk_rt_lock_within(&pk_rt_state_lock, patience_ms)) return true;
    __atomic_store_n(&stall_ms, patience_ms, __ATOMIC_RELAXED);
    return false;
}

/* False if the lock cannot be had in time. */
static bool run_locked(void (*action)(const void *), const void *subject, unsigned patience_ms) {
    sigset_t hosts_mask;
    bool may_block = !pk_rt_sandbox_is_announced() && !pk_rt_process->must_not_block_signals;
    bool holds_signals = may_block && pk_rt_sys_hold_signals(&hosts_mask);
    bool is_locked = pk_rt_follow_handover() && lock_within(patience_ms); // a handler may just have forked
    if (is_locked) {
        pk_rt_output_evade_store();
        action(subject);
        pk_rt_values_catch_up();
        pk_rt_unlock(&pk_rt_state_lock);
    }
    if (holds_signals) pk_rt_sys_release_signals(&hosts_mask);
    return is_locked;
}

static bool leave_for_owner(struct hit hit) {
    bool is_kept = false;
    for (size_t i = 0; i < N_SHARED && !is_kept; i++) {
        if (!pk_rt_try_lock(&shared_locks[i])) continue;
        is_kept = put_off(&shared_backlogs[i], hit);
        pk_rt_unlock(&shared_locks[i]);
    }
    return is_kept;
}

__attribute__((noinline)) static void count_slowly(uint64_t value, const void *record, uint32_t site,
                                                   uint64_t count) {
    enum {
        BEFORE_PUTTING_OFF_MS = 10,
        BEFORE_DROPPING_MS = 2000
    };
    struct hit hit = {record, site, value, count};
    PK_RT_PULL_IN(__llvm_profile_initialize); // whatever starts the tables comes with it
    if (!pk_rt_module.format) {
        put_off(&own_backlog, hit);
        return;
    }
    bool is_counting = __atomic_load_n(&pk_rt_value_index.records_size, __ATOMIC_ACQUIRE);
    if (!is_counting || !pk_rt_follow_handover()) return;
    int saved_errno = errno;
    if (pk_rt_holds_lock(&pk_rt_state_lock))
        put_off(&own_backlog, hit);
    else if (!run_locked(count_locked, &hit, BEFORE_PUTTING_OFF_MS) && !leave_for_owner(hit))
        run_locked(count_locked, &hit, BEFORE_DROPPING_MS);
    errno = saved_errno;
}

struct place {
    struct pk_rt_function *function;
    struct pk_rt_entry *entry;
};

static void sync_locked(const void *subject) {
    const struct place *place = subject;
    bool is_wiped = !place->function->n_sites;
    if (pk_rt_value_index.records_size && !is_wiped) pk_rt_values_sync(place->function, place->entry);
}

static bool has_backlog(void) {
    size_t n_hits = own_backlog.length;
    for (size_t i = 0; i < N_SHARED; i++) n_hits += shared_backlogs[i].length;
    return n_hits > 0;
}

/* If the lock is busy, the entry's next hit tries again. */
__attribute__((noinline)) static void sync_entry(struct pk_rt_function *function, struct pk_rt_entry *entry) {
    if (pk_rt_is_locked(&pk_rt_state_lock)) return;
    bool has_mirror = __atomic_load_n(&entry->mirror, __ATOMIC_RELAXED) != 0;
    if (has_mirror && pk_rt_try_lock_lightly(&pk_rt_state_lock)) {
        if (pk_rt_value_index.records_size) pk_rt_values_copy_count(entry);
        pk_rt_unlock(&pk_rt_state_lock);
    }
    if (has_mirror && !has_backlog()) return;
    int saved_errno = errno;
    run_locked(sync_locked, &(struct place){function, entry}, 0);
    errno = saved_errno;
}

#define likely(condition) __builtin_expect(!!(condition), 1)

/* Most sites only ever see one value, so the first is tried before the hash table. */
static inline struct pk_rt_entry *find_entry(struct pk_rt_site *site, uint64_t value) {
    struct pk_rt_entry *first = &site->room_for_first;
    bool has_first = __atomic_load_n(&site->first, __ATOMIC_ACQUIRE) != NULL;
    if (likely(has_first && __atomic_load_n(&first->value, __ATOMIC_RELAXED) == value)) return first;
    const struct pk_rt_table *table = __atomic_load_n(&site->table, __ATOMIC_ACQUIRE);
    return table ? pk_rt_table_find(table, value) : NULL;
}

static inline void sync_if_due(struct pk_rt_function *function, struct pk_rt_entry *entry, uint64_t count) {
    if (!likely(count < __atomic_load_n(&entry->next_sync, __ATOMIC_RELAXED))) sync_entry(function, entry);
}

/* Out of line, since it would cost the other paths their short instructions. */
__attribute__((noinline)) static void count_as_guest(struct pk_rt_function *function,
                                                     struct pk_rt_entry *entry) {
    uint64_t count = __atomic_add_fetch(&entry->by_others, 1, __ATOMIC_RELAXED);
    sync_if_due(function, entry, count + __atomic_load_n(&entry->by_owner, __ATOMIC_RELAXED));
}

static inline void count_as_owner(struct pk_rt_function *function, struct pk_rt_entry *entry) {
    uint64_t count = entry->by_owner + 1;
    __atomic_store_n(&entry->by_owner, count, __ATOMIC_RELAXED);
    sync_if_due(function, entry, count + __atomic_load_n(&entry->by_others, __ATOMIC_RELAXED));
}

static inline void count_as_only_thread(struct pk_rt_function *function, struct pk_rt_entry *entry) {
    entry->by_owner++; // first, so that a handler that moves the file takes this hit along
    uintptr_t mirror = pk_rt_store_begin(entry);
    uint64_t count = entry->by_owner + entry->by_others;
    *pk_rt_mirror_at(mirror) = count;
    pk_rt_store_end(false);
    if (!likely(mirror)) sync_if_due(function, entry, count);
}

__attribute__((always_inline)) static inline void count_in(struct pk_rt_function *function,
                                                           struct pk_rt_entry *entry) {
    if (likely(*pk_rt_value_index.is_single_threaded) && likely(!pk_rt_value_index.is_storing))
        count_as_only_thread(function, entry);
    else if (likely(entry->owner == pk_rt_this_thread()))
        count_as_owner(function, entry);
    else
        count_as_guest(function, entry);
}

static inline struct pk_rt_function *find_function(const void *record) {
    const struct pk_rt_value_index *index = &pk_rt_value_index;
    uintptr_t offset = (uintptr_t)record - index->records;
    if (!likely(offset < index->records_size)) return NULL;
    return __atomic_load_n(&index->functions[offset >> PK_RT_RECORD_SHIFT], __ATOMIC_ACQUIRE);
}

/* It finds the function again, which leaves the usual path one more register. */
__attribute__((noinline)) static void count_miss(uint64_t value, const void *record, uint32_t site) {
    struct pk_rt_function *function = find_function(record);
    struct pk_rt_entry *other = function ? pk_rt_site_overflow(&function->sites[site], value) : NULL;
    if (other)
        count_in(function, other);
    else
        count_slowly(value, record, site, 1);
}

__attribute__((always_inline)) static inline void count_hit(uint64_t value, const void *record,
                                                            uint32_t site) {
    struct pk_rt_function *function = find_function(record);
    struct pk_rt_entry *entry = likely(function) ? find_entry(&function->sites[site], value) : NULL;
    if (likely(entry))
        count_in(function, entry);
    else
        count_miss(value, record, site);
}

/* Aligned so that the usual path spans as few cache lines as it can. */
__attribute__((aligned(64))) void __llvm_profile_instrument_target(uint64_t value, void *record,
                                                                   uint32_t site) {
    count_hit(value, record, site);
}

/* Sizes up to 8 and powers of two stand for themselves; the others for the lowest size in their range. */
static uint64_t size_bucket(uint64_t size) {
    enum {
        LARGEST_EXACT = 8,
        LAST_BUCKET = 513
    };
    if (size <= LARGEST_EXACT) return size;
    size = pk_rt_min(size, LAST_BUCKET);
    uint64_t power = UINT64_C(1) << (63 - __builtin_clzll(size));
    return power + (size != power);
}

__attribute__((aligned(64))) void __llvm_profile_instrument_memop(uint64_t size, void *record,
                                                                  uint32_t site) {
    count_hit(size_bucket(size), record, site);
}

void __llvm_profile_instrument_target_value(uint64_t value, void *record, uint32_t site, uint64_t count) {
    if (count) count_slowly(value, record, site, count);
}

/* Records the order in which functions first run. Zero and all ones both mean "not yet". */
void __llvm_profile_set_timestamp(void *probe) {
    PK_RT_HOT static uint32_t last_timestamp;
    uint64_t timestamp = pk_rt_load64(probe);
    if (timestamp == 0 || timestamp == UINT64_MAX)
        pk_rt_store64(probe, __atomic_add_fetch(&last_timestamp, 1, __ATOMIC_RELAXED));
}
