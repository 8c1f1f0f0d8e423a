/* Makes each allocation cold or not by the toss of a coin, for testing compilers. */
#include "memprof/model.h"

enum {
    COIN_LAG = 3,
    COIN_WARM_UP_TOSSES = 310,
};

static bool toss(struct pk_heap_coin *coin) {
    size_t n = PK_COUNT_OF(coin->words);
    uint32_t sum = coin->words[(coin->next + COIN_LAG) % n] += coin->words[coin->next];
    coin->next = (coin->next + 1) % n;
    return sum >> 1 & 1;
}

static void seed_coin(struct pk_heap_coin *coin, uint32_t seed) {
    coin->words[0] = seed;
    for (size_t i = 1; i < PK_COUNT_OF(coin->words); i++) {
        int64_t word = INT64_C(16807) * (int32_t)coin->words[i - 1] % INT32_MAX;
        coin->words[i] = (uint32_t)(word < 0 ? word + INT32_MAX : word);
    }
    for (int i = 0; i < COIN_WARM_UP_TOSSES; i++) toss(coin);
}

/* Function by function, which is the order of llvm-profdata's draws. */
bool pk_heap_randomize_hotness(pk_memprof *profile) {
    if (profile->n_inputs == 1) seed_coin(&profile->coin, profile->opts.random_hotness_seed);
    for (size_t f = 0; f < profile->functions.count; f++) {
        const struct pk_heap_function *function = &profile->functions.items[f];
        if (function->last_input != profile->n_inputs) continue;
        for (size_t i = function->n_earlier_allocations; i < function->allocations.count; i++) {
            struct pk_heap_allocation *allocation = &function->allocations.items[i];
            struct pk_heap_stats *stats = pk_arena_copy(&profile->arena, allocation->stats, 1, sizeof *stats);
            if (!stats) return false;
            bool is_cold = toss(&profile->coin);
            pk_heap_set(stats, PK_HEAP_TOTAL_DENSITY, is_cold ? 0 : UINT64_MAX);
            pk_heap_set(stats, PK_HEAP_TOTAL_LIFETIME, is_cold ? UINT64_MAX : 0);
            allocation->stats = stats;
        }
    }
    return true;
}
