#include "base/random.h"

void pk_random_init(struct pk_random *random, uint32_t seed) {
    random->state[0] = seed;
    for (uint32_t i = 1; i < PK_RANDOM_WORDS; i++)
        random->state[i] = 1812433253 * (random->state[i - 1] ^ random->state[i - 1] >> 30) + i;
    random->next = 0;
}

uint32_t pk_random_next(struct pk_random *random) {
    uint32_t *state = random->state;
    unsigned at = random->next;
    random->next = (at + 1) % PK_RANDOM_WORDS;
    uint32_t joined = (state[at] & 0x80000000) | (state[random->next] & 0x7fffffff);
    uint32_t x = state[at] =
        state[(at + 397) % PK_RANDOM_WORDS] ^ joined >> 1 ^ (joined & 1 ? 0x9908b0df : 0);
    x ^= x >> 11;
    x ^= x << 7 & 0x9d2c5680;
    x ^= x << 15 & 0xefc60000;
    return x ^ x >> 18;
}

uint32_t pk_random_below(struct pk_random *random, uint32_t bound) {
    for (;;) {
        uint64_t scaled = (uint64_t)pk_random_next(random) * bound;
        if ((uint32_t)scaled >= -bound % bound) return (uint32_t)(scaled >> 32);
    }
}
