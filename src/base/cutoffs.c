#include "base/cutoffs.h"

#include <stdlib.h>

#include "base/sort.h"

const uint64_t pk_default_cutoffs[PK_N_DEFAULT_CUTOFFS] = {
    10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
    800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999,
};

/* total * cutoff / scale, rounded down, without a 128-bit product. */
static uint64_t share_of(uint64_t total, uint64_t cutoff) {
    return total / PK_CUTOFF_SCALE * cutoff + total % PK_CUTOFF_SCALE * cutoff / PK_CUTOFF_SCALE;
}

void pk_histogram_merge(struct pk_histogram *histogram, const struct pk_histogram *other) {
    histogram->total += other->total;
    histogram->n_counts += other->n_counts;
    if (other->max > histogram->max) histogram->max = other->max;
    for (size_t i = 0; i < PK_HISTOGRAM_SMALL_COUNTS; i++) histogram->small[i] += other->small[i];
    // Keys come in the order of their slots, and would pile up in a table that still had to grow.
    if (other->out_of_memory ||
        !pk_map_reserve(&histogram->large, histogram->large.count + other->large.count)) {
        histogram->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < other->large.capacity; i++) {
        struct pk_map_slot slot = other->large.slots[i];
        if (slot.value) *pk_map_at(&histogram->large, slot.key) += slot.value;
    }
}

bool pk_histogram_cutoffs(const struct pk_histogram *histogram, const uint64_t *cutoffs, size_t n,
                          struct pk_cutoff *entries) {
    if (histogram->out_of_memory) return false;
    struct pk_keyed *groups = malloc((histogram->large.count + PK_HISTOGRAM_SMALL_COUNTS) * sizeof *groups);
    if (!groups) return false;
    size_t n_groups = 0;
    for (size_t count = 1; count < PK_HISTOGRAM_SMALL_COUNTS; count++)
        if (histogram->small[count]) groups[n_groups++] = (struct pk_keyed){count, histogram->small[count]};
    for (size_t i = 0; i < histogram->large.capacity; i++) {
        struct pk_map_slot slot = histogram->large.slots[i];
        if (slot.value) groups[n_groups++] = (struct pk_keyed){slot.key, slot.value};
    }
    bool sorted = pk_sort_keyed(groups, n_groups);

    struct pk_cutoff reached = {0};
    uint64_t sum = 0;
    for (size_t i = 0; sorted && i < n; i++) {
        reached.cutoff = cutoffs[i];
        while (n_groups && sum < share_of(histogram->total, cutoffs[i])) {
            struct pk_keyed group = groups[--n_groups];
            sum += group.key * group.value;
            reached.min_count = group.key;
            reached.n_counts += group.value;
        }
        entries[i] = reached;
    }
    free(groups);
    return sorted;
}

void pk_histogram_deinit(struct pk_histogram *histogram) {
    pk_map_deinit(&histogram->large);
}
