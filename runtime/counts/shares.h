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
 * `left` in it. */
#ifndef PK_RT_COUNTS_SHARES_H
#define PK_RT_COUNTS_SHARES_H

#include "../process/sandbox.h"
#include "cells.h"

#pragma GCC visibility push(hidden)

#define SET_ASIDE_MARK (UINT64_C(1) << 63)

static inline uint64_t count_at(const struct pk_rt_region *region, const uint8_t *counts, size_t at) {
    uint64_t count = get(region, counts + at);
    if (count < SET_ASIDE_MARK) return count;
    // A late store can bring a mark back into a child, which has forgotten `left`.
    return count - SET_ASIDE_MARK + (region->left ? pk_rt_load64(region->left + at) : 0);
}

/* Threads that race on a counter can set it back, even to less than its base. */
static inline uint64_t unsaved_at(const struct pk_rt_region *region, const uint8_t *counts, size_t at) {
    uint64_t count = count_at(region, counts, at);
    if (region->others) return minus(region, count, region->others[at]);
    if (region->is_flags || !region->has_shares) return count;
    uint64_t unsaved = count - get_plain(region, region->base + at);
    return (int64_t)unsaved < 0 ? 0 : unsaved;
}

/* Whether `live` may hold other numbers than the program would expect there. */
static inline bool is_only_added_to(const struct pk_rt_region *region) {
    return !region->is_flags && !region->is_exposed && !(pk_rt_module.version_word & PK_RT_TEMPORAL);
}

/* For `left` and `others`. */
static inline void forget(const struct pk_rt_region *region, uint8_t **array) {
    if (!*array) return;
    if (!pk_rt_sandbox_is_announced()) pk_rt_pages_free(*array, region->size);
    *array = NULL;
}

static inline void clear(const struct pk_rt_region *region, uint8_t *plain) {
    if (!region->has_shares) return;
    if (pk_rt_sandbox_is_announced() || pk_rt_sys_madvise(plain, region->size, MADV_DONTNEED) != 0)
        memset(plain, 0, region->size);
}

/* Even reading a cleared array takes a fault for each page. */
static inline void clear_base(struct pk_rt_region *region) {
    clear(region, region->base);
    PK_RT_UPDATE(region->has_shares, region->has_saved);
}

static inline void clear_saved(struct pk_rt_region *region) {
    if (region->has_saved) clear(region, region->saved);
    region->has_saved = false;
}

/* To be called before any use of `base`. */
static inline void complete_base(struct pk_rt_region *region) {
    region->has_shares |= region->history.n_lines > 0;
    pk_rt_sparse_unpack(&region->history, region->base, region->size, region->blank);
}

static inline void add_saved(const struct pk_rt_region *region, uint8_t *to) {
    if (!region->has_saved) return;
    FOR_EACH_USED(at, region, region->saved, 0) {
        add(region, to + at, get_plain(region, region->saved + at));
    }
}

/* Sets `others` for a bitmap that is mapped from a file with history. */
void pk_rt_shares_find_others(struct pk_rt_region *bitmap);

#pragma GCC visibility pop
#endif
