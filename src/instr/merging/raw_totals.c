/* Moves the sums of layouts that leave the cache to the profile's records. */
#include "base/parallel.h"
#include "instr/merging/raw_merge.h"

enum {
    RECORDS_PER_STRIPE = 1024,
    MIN_CLAIMS_PER_THREAD = 2048,
    MAX_SHARES = 16, // each one goes through all the claims
};

/* Several functions may claim one record, so threads share out the profile's records, in stripes. */
struct transfer {
    struct pk_accumulator *acc;
    struct pk_cached_layout *layouts; /* a list, by `older` */
    size_t n_shares;                  /* a power of two */
};

/* Leaves the total in the first of the sums. That has memory if any has, unless the merge has failed. */
static void gather_sums(struct pk_cached_layout *cached, unsigned n_workers) {
    for (unsigned i = 1; cached->sums[0].counters && i < n_workers; i++) {
        const struct pk_raw_sums *sums = &cached->sums[i];
        if (sums->counters)
            pk_raw_sums_add(cached->sums, sums->counters, sums->bitmaps, &cached->layout.header);
    }
}

static void add_function(struct pk_accumulator *acc, const struct pk_cached_layout *cached, size_t index) {
    const struct pk_raw_sums *total = cached->sums;
    struct pk_claim claim = cached->claims[index];
    struct pk_raw_function f = pk_raw_layout_function(&cached->layout, index);
    struct pk_instr_record *record = pk_claimed(acc, claim);
    record->last_input = PK_MAX(record->last_input, cached->last_input);
    pk_record_add_counters(record, total->counters + f.first_counter, 1);
    if (!record->extras) return;
    record->extras->uniform = NULL;
    if (pk_claim_takes_extras(claim)) pk_record_add_bitmap_bits(record, total->bitmaps + f.first_bitmap_byte);
}

static void add_share(void *context, size_t share, unsigned worker) {
    (void)worker;
    const struct transfer *t = context;
    for (const struct pk_cached_layout *cached = t->layouts; cached; cached = cached->older) {
        if (!cached->claims || !cached->sums[0].counters) continue;
        for (size_t i = 0, n = cached->layout.header.n_records; i < n; i++) {
            struct pk_claim claim = cached->claims[i];
            if ((claim.record / RECORDS_PER_STRIPE & (t->n_shares - 1)) != share) continue;
            if (pk_claim_takes_counters(claim)) add_function(t->acc, cached, i);
        }
    }
}

static void transfer_sums(struct pk_accumulator *acc, struct pk_layout_cache *cache, bool emptying,
                          unsigned n_threads) {
    struct transfer t = {.acc = acc, .n_shares = 1};
    size_t n_claims = 0;
    for (struct pk_cached_layout *cached; (cached = pk_layout_cache_evict(cache, emptying));) {
        gather_sums(cached, cache->n_workers);
        n_claims += cached->layout.header.n_records;
        cached->older = t.layouts;
        t.layouts = cached;
    }
    n_threads = pk_thread_count(n_threads, PK_MIN(n_claims / MIN_CLAIMS_PER_THREAD, MAX_SHARES));
    while (t.n_shares < n_threads) t.n_shares *= 2;
    if (t.layouts) pk_parallel_for(n_threads, t.n_shares, add_share, &t);
    while (t.layouts) {
        struct pk_cached_layout *cached = t.layouts;
        t.layouts = cached->older;
        pk_cached_layout_free(cached, cache->n_workers);
    }
}

void pk_raw_add_evicted_sums(struct pk_accumulator *acc, struct pk_layout_cache *cache) {
    transfer_sums(acc, cache, false, 1);
}

void pk_raw_add_all_sums(struct pk_accumulator *acc, struct pk_layout_cache *cache, unsigned n_threads) {
    transfer_sums(acc, cache, true, n_threads);
}
