/* Counts the cold, warm and hot allocation contexts of a heap profile. */
#include "memprof/model.h"

/* In single precision, as the compiler does it. Lifetimes are in milliseconds. */
static void count_context(struct pk_heap_summary *summary, const struct pk_heap_stats *stats,
                          const struct pk_heap_thresholds *limits) {
    float count = (float)pk_heap_get(stats, PK_HEAP_ALLOC_COUNT);
    float density = (float)pk_heap_get(stats, PK_HEAP_TOTAL_DENSITY) / count / 100;
    float lifetime = (float)pk_heap_get(stats, PK_HEAP_TOTAL_LIFETIME) / count;
    bool is_cold =
        density < (float)limits->cold_density && lifetime >= (float)limits->cold_lifetime_seconds * 1000;
    bool is_hot = !is_cold && limits->finds_hot && density > (float)limits->hot_density;
    summary->words[PK_HEAP_N_CONTEXTS]++;
    summary->words[PK_HEAP_N_COLD] += is_cold;
    summary->words[PK_HEAP_N_HOT] += is_hot;
    uint64_t *max_size = &summary->words[is_cold  ? PK_HEAP_MAX_COLD_SIZE
                                         : is_hot ? PK_HEAP_MAX_HOT_SIZE
                                                  : PK_HEAP_MAX_WARM_SIZE];
    *max_size = PK_MAX(*max_size, pk_heap_get(stats, PK_HEAP_TOTAL_SIZE));
}

/* A stack counts once, by its first allocation, since inlining puts one in several functions. */
bool pk_heap_summarize(const pk_memprof *profile, struct pk_heap_summary *summary) {
    *summary = (struct pk_heap_summary){0};
    bool *is_counted = calloc(profile->stacks.strings.count + 1, sizeof *is_counted);
    if (!is_counted) return false;
    for (size_t f = 0; f < profile->functions.count; f++) {
        const struct pk_heap_function *function = &profile->functions.items[f];
        for (size_t i = 0; i < function->allocations.count; i++) {
            const struct pk_heap_allocation *allocation = &function->allocations.items[i];
            if (!is_counted[allocation->stack])
                count_context(summary, allocation->stats, &profile->thresholds);
            is_counted[allocation->stack] = true;
        }
    }
    free(is_counted);
    return true;
}
