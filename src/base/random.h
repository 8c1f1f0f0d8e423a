/* Repeatable random numbers: the 32-bit Mersenne Twister, as C++ defines mt19937. Where LLVM draws from it,
 * the same output needs the same draws. */
#ifndef PK_BASE_RANDOM_H
#define PK_BASE_RANDOM_H

#include <stdint.h>

enum {
    PK_RANDOM_WORDS = 624,
    PK_RANDOM_DEFAULT_SEED = 5489,
};

struct pk_random {
    uint32_t state[PK_RANDOM_WORDS];
    unsigned next;
};

void pk_random_init(struct pk_random *random, uint32_t seed);
uint32_t pk_random_next(struct pk_random *random);
/* From 0 to bound - 1, by Lemire's method, which libstdc++'s uniform_int_distribution uses. */
uint32_t pk_random_below(struct pk_random *random, uint32_t bound);

#endif
