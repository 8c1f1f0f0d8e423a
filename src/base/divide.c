/* A sorted sample gives a pivot on each side of where each cut is likely to be. Comparing with the pivots
 * puts every string in a bin, and only the bins that a cut goes through need more work. A misleading sample
 * costs only time. */
#include "base/divide.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/num.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "base/str.h"

enum {
    SAMPLE_SIZE = 1024,
    SAMPLE_MARGIN = 32, // two standard deviations of a cut's place in the sample, or more
    MAX_PIVOTS = 2 * PK_MAX_DIVIDING_RANKS,
    MIN_STRINGS = 4 * SAMPLE_SIZE,
    STRINGS_PER_STEP = 2048,
    PREFETCH_DISTANCE = 8,
};

struct division {
    const struct pk_str *strings;
    size_t n;
    const size_t *ranks;
    size_t n_ranks;
    uint8_t *parts;
    struct pk_str pivots[MAX_PIVOTS]; /* rising; a string's bin is the number of them that are not above it */
    size_t n_pivots;
    uint8_t *bins;
    size_t bin_starts[MAX_PIVOTS + 2]; /* as ranks */
    uint32_t *by_bin;                  /* the strings' indexes */
    atomic_bool out_of_memory;
};

static bool choose_pivots(struct division *d) {
    struct pk_str sample[SAMPLE_SIZE];
    uint32_t order[SAMPLE_SIZE];
    for (uint64_t i = 0; i < SAMPLE_SIZE; i++) sample[i] = d->strings[i * d->n / SAMPLE_SIZE];
    if (!pk_sort_strings(sample, SAMPLE_SIZE, order)) return false;
    size_t end_before = 0;
    for (size_t i = 0; i < d->n_ranks; i++) {
        size_t likely = (size_t)((uint64_t)d->ranks[i] * SAMPLE_SIZE / d->n);
        if (likely > end_before + SAMPLE_MARGIN)
            d->pivots[d->n_pivots++] = sample[order[PK_MIN(likely, SAMPLE_SIZE) - SAMPLE_MARGIN]];
        else if (d->n_pivots)
            d->n_pivots--; // this cut shares the bin of the one before
        end_before = likely + SAMPLE_MARGIN;
        if (end_before >= SAMPLE_SIZE) break;
        d->pivots[d->n_pivots++] = sample[order[end_before]];
    }
    return true;
}

/* From the top, as the bins are largest there if the ranks double. */
static void find_bins(void *context, size_t step, unsigned worker) {
    (void)worker;
    const struct division *d = context;
    size_t end = PK_MIN((step + 1) * STRINGS_PER_STEP, d->n);
    for (size_t i = step * STRINGS_PER_STEP; i < end; i++) {
        if (i + PREFETCH_DISTANCE < end) __builtin_prefetch(d->strings[i + PREFETCH_DISTANCE].ptr);
        size_t bin = d->n_pivots;
        while (bin > 0 && pk_str_compare(d->strings[i], d->pivots[bin - 1]) < 0) bin--;
        d->bins[i] = (uint8_t)bin;
    }
}

static size_t part_of_rank(const struct division *d, size_t rank) {
    size_t part = 0;
    while (part < d->n_ranks && d->ranks[part] <= rank) part++;
    return part;
}

/* Also gives each string the first part of its bin. */
static void list_bins(struct division *d) {
    size_t next[MAX_PIVOTS + 1] = {0};
    uint8_t first_parts[MAX_PIVOTS + 1] = {0};
    for (size_t i = 0; i < d->n; i++) d->bin_starts[d->bins[i] + 1]++;
    for (size_t bin = 0; bin <= d->n_pivots; bin++) {
        next[bin] = d->bin_starts[bin];
        first_parts[bin] = (uint8_t)part_of_rank(d, next[bin]);
        d->bin_starts[bin + 1] += next[bin];
    }
    for (size_t i = 0; i < d->n; i++) {
        d->by_bin[next[d->bins[i]]++] = (uint32_t)i;
        d->parts[i] = first_parts[d->bins[i]];
    }
}

static void divide_bin(void *context, size_t bin, unsigned worker) {
    (void)worker;
    struct division *d = context;
    size_t start = d->bin_starts[bin], n = d->bin_starts[bin + 1] - start;
    size_t ranks[PK_MAX_DIVIDING_RANKS], n_ranks = 0;
    for (size_t i = part_of_rank(d, start); i < d->n_ranks && d->ranks[i] < start + n; i++)
        ranks[n_ranks++] = d->ranks[i] - start;
    if (n_ranks == 0) return;

    const uint32_t *indexes = d->by_bin + start;
    struct pk_str *strings = malloc(n * sizeof *strings);
    uint8_t *parts = malloc(n);
    for (size_t i = 0; strings && i < n; i++) strings[i] = d->strings[indexes[i]];
    if (strings && parts && pk_divide_strings(strings, n, ranks, n_ranks, parts)) {
        for (size_t i = 0; i < n; i++) d->parts[indexes[i]] += parts[i];
    } else {
        d->out_of_memory = true;
    }
    free(strings);
    free(parts);
}

bool pk_divide_many_strings(const struct pk_str *strings, size_t n, const size_t *ranks, size_t n_ranks,
                            uint8_t *parts, unsigned n_threads) {
    if (n < MIN_STRINGS) return pk_divide_strings(strings, n, ranks, n_ranks, parts);
    struct division d = {.strings = strings, .n = n, .ranks = ranks, .n_ranks = n_ranks, .parts = parts};
    d.bins = malloc(n);
    d.by_bin = malloc(n * sizeof *d.by_bin);
    bool ok = d.bins && d.by_bin && choose_pivots(&d);
    if (ok) {
        pk_parallel_for(n_threads, (n + STRINGS_PER_STEP - 1) / STRINGS_PER_STEP, find_bins, &d);
        list_bins(&d);
        pk_parallel_for(n_threads, d.n_pivots + 1, divide_bin, &d);
    }
    free(d.bins);
    free(d.by_bin);
    return ok && !d.out_of_memory;
}
