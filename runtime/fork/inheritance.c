/* Where returns cannot be diverted (see frames.c), a child's counters add up only if it inherits them all.
 * Under LLVM's runtime, that is right for a daemon: its parent ends by _exit, and writes nothing. Here that
 * parent's counts are in its file. So if it has ended in such a way, the child gives back what it inherited
 * of each function that has not counted in the parent since. Only the child can have gone on in those. */
#include "inheritance.h"

#include "../counts.h"
#include "../output.h"

struct estate {
    uint8_t *counts; /* the parent's own */
    /* The parent's file, if it counted into one. */
    bool has_file;
    unsigned slot;
    uint64_t n_claims;
    struct pk_rt_sparse file_counts;
};

PK_RT_HOT static struct estate next;     /* during a fork */
PK_RT_HOT static struct estate received; /* from the last ancestor that had a file */

static size_t counters_size(void) {
    return pk_rt_module.counters.size;
}

/* One mapping holds the counts, and the file's both packed and not. */
static size_t memory_size(void) {
    return 2 * counters_size() + pk_rt_sparse_room(counters_size());
}

static void drop(struct estate *estate) {
    if (!estate->counts) return;
    pk_rt_pages_free(estate->counts, memory_size());
    *estate = (struct estate){0};
}

bool pk_rt_inheritance_prepare(void) {
    struct pk_rt_region *counters = &pk_rt_regions[PK_RT_COUNTERS];
    drop(&next);
    next.counts = pk_rt_pages_new(memory_size());
    if (!next.counts) return false;
    pk_rt_region_export(counters, PK_RT_OWN, next.counts);
    const struct pk_rt_claim *claim = pk_rt_output_claim();
    next.has_file = claim && counters->is_mapped && !counters->is_flags;
    if (!next.has_file) return true;
    next.slot = claim->slot;
    next.n_claims = claim->n_claims;
    next.file_counts.lines = (void *)(next.counts + 2 * counters_size());
    pk_rt_sparse_pack(&next.file_counts, counters->live, counters_size(), 0);
    return true;
}

void pk_rt_inheritance_in_parent(void) {
    drop(&next);
}

void pk_rt_inheritance_accept(void) {
    pk_rt_region_import(&pk_rt_regions[PK_RT_COUNTERS], next.counts, counters_size());
    if (!next.has_file) {
        drop(&next);
        return;
    }
    drop(&received);
    received = next;
    next = (struct estate){0};
}

/* Records may share their counters, so what has been given back is cleared. */
static void give_back(size_t at, size_t size) {
    uint8_t *live = pk_rt_regions[PK_RT_COUNTERS].live;
    for (size_t end = at + size; at < end; at += sizeof(uint64_t)) {
        uint64_t *inherited = (uint64_t *)(received.counts + at);
        if (!*inherited) continue;
        __atomic_fetch_sub((uint64_t *)(live + at), *inherited, __ATOMIC_RELAXED);
        *inherited = 0;
    }
}

static void give_back_unchanged(const uint8_t *file_counts) {
    uint8_t *at_fork = received.counts + counters_size();
    pk_rt_sparse_unpack(&received.file_counts, at_fork, counters_size(), 0);
    for (size_t i = 0; i < pk_rt_module.n_records; i++) {
        const uint8_t *record = pk_rt_record(i);
        size_t at = pk_rt_record_counters_at(record), size = pk_rt_record_counters(record) * sizeof(uint64_t);
        if (memcmp(file_counts + at, at_fork + at, size) == 0) give_back(at, size);
    }
}

void pk_rt_inheritance_settle(const struct pk_rt_name *name) {
    if (received.counts && pk_rt_layout_is_consistent())
        pk_rt_pool_succeed(name, received.slot, received.n_claims, give_back_unchanged);
    drop(&received);
}

void pk_rt_inheritance_keep(void) {
    drop(&received);
}
