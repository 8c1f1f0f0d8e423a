#include "match/features.h"

/* A callee's name says more than an instruction does. */
static const int weights[PK_FEATURE_KINDS] = {
    [PK_FEATURE_CALLEE] = 8, [PK_FEATURE_LAYOUT] = 2, [PK_FEATURE_OPCODE] = 1, [PK_FEATURE_OPERAND] = 1};

void pk_features_join(struct pk_features *to, const struct pk_features *from) {
    for (unsigned kind = 0; kind < PK_FEATURE_KINDS; kind++) {
        to->bits[kind][0] |= from->bits[kind][0];
        to->bits[kind][1] |= from->bits[kind][1];
    }
}

bool pk_features_are_empty(const struct pk_features *features) {
    uint64_t any = 0;
    for (unsigned kind = 0; kind < PK_FEATURE_KINDS; kind++)
        any |= features->bits[kind][0] | features->bits[kind][1];
    return !any;
}

uint64_t pk_features_hash(const struct pk_features *features) {
    uint64_t hash = 0;
    for (unsigned kind = 0; kind < PK_FEATURE_KINDS; kind++)
        hash = pk_token_mix(pk_token_mix(hash, features->bits[kind][0]), features->bits[kind][1]);
    return hash;
}

static int count_bits(uint64_t low, uint64_t high) {
    return low | high ? __builtin_popcountll(low) + __builtin_popcountll(high) : 0;
}

/* Dice's coefficient, with weights. */
int pk_likeness(const struct pk_features *a, const struct pk_features *b) {
    int shared = 0, apart = 0;
    for (unsigned kind = 0; kind < PK_FEATURE_KINDS; kind++) {
        const uint64_t *x = a->bits[kind], *y = b->bits[kind];
        shared += 2 * weights[kind] * count_bits(x[0] & y[0], x[1] & y[1]);
        apart += weights[kind] * count_bits(x[0] ^ y[0], x[1] ^ y[1]);
    }
    return shared + apart ? PK_ALIKE * shared / (shared + apart) : PK_ALIKE / 2;
}
