/* The detailed summary of either kind of profile: how many of the largest counts make up each share of the
 * total. Compilers take their hot and cold thresholds from it. */
#ifndef PK_BASE_CUTOFFS_H
#define PK_BASE_CUTOFFS_H

#include "base/map.h"

enum {
    PK_CUTOFF_SCALE = 1000000,
    PK_CUTOFF_HOT = 990000,
    PK_CUTOFF_COLD = 999999,
    PK_N_DEFAULT_CUTOFFS = 16,
    PK_HISTOGRAM_SMALL_COUNTS = 256,
};

extern const uint64_t pk_default_cutoffs[PK_N_DEFAULT_CUTOFFS];

struct pk_cutoff {
    uint64_t cutoff;    /* in millionths of the total */
    uint64_t min_count; /* the smallest count needed to reach it */
    uint64_t n_counts;  /* how many counts are that large */
};

/* How often each count occurs. A zeroed struct is empty. */
struct pk_histogram {
    uint64_t total, max, n_counts; /* the total wraps, as LLVM's does: only saturated counts get that far */
    uint64_t small[PK_HISTOGRAM_SMALL_COUNTS];
    struct pk_map large;
    bool out_of_memory;
};

static inline void pk_histogram_add(struct pk_histogram *histogram, uint64_t count) {
    histogram->n_counts++;
    if (count == 0) return;
    histogram->total += count;
    if (count > histogram->max) histogram->max = count;
    uint64_t *times =
        count < PK_HISTOGRAM_SMALL_COUNTS ? &histogram->small[count] : pk_map_at(&histogram->large, count);
    if (times)
        ++*times;
    else
        histogram->out_of_memory = true;
}

void pk_histogram_merge(struct pk_histogram *histogram, const struct pk_histogram *other);

/* Fills one entry for each of the rising `cutoffs`. False when memory ran out, here or in adding. */
bool pk_histogram_cutoffs(const struct pk_histogram *histogram, const uint64_t *cutoffs, size_t n,
                          struct pk_cutoff *entries);
void pk_histogram_deinit(struct pk_histogram *histogram);

#endif
