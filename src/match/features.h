/* What a piece of code looks like, as small sets of hashed tokens. Two builds of the same source have nearly
 * the same sets, wherever the code lies and whichever registers it got. */
#ifndef PK_MATCH_FEATURES_H
#define PK_MATCH_FEATURES_H

#include "profkit/base.h"

enum pk_feature_kind {
    PK_FEATURE_CALLEE,
    PK_FEATURE_LAYOUT,  /* of the source: columns, or discriminators where only a profile tells of the code */
    PK_FEATURE_OPCODE,  /* instructions without their constants */
    PK_FEATURE_OPERAND, /* instructions with them */
    PK_FEATURE_KINDS
};

/* A zeroed struct is empty. */
struct pk_features {
    uint64_t bits[PK_FEATURE_KINDS][2];
};

/* The same on every machine, as what is matched must be. */
static inline uint64_t pk_token_mix(uint64_t token, uint64_t more) {
    uint64_t mixed = (token * 0x9e3779b97f4a7c15 + more + 1) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 31) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 29;
}

static inline void pk_features_add(struct pk_features *features, enum pk_feature_kind kind, uint64_t token) {
    unsigned bit = (unsigned)(pk_token_mix(kind, token) >> 57);
    features->bits[kind][bit / 64] |= UINT64_C(1) << bit % 64;
}

/* Wrongly true about once in a hundred times for each token that the set has. */
static inline bool pk_features_have(const struct pk_features *features, enum pk_feature_kind kind,
                                    uint64_t token) {
    unsigned bit = (unsigned)(pk_token_mix(kind, token) >> 57);
    return features->bits[kind][bit / 64] >> bit % 64 & 1;
}

void pk_features_join(struct pk_features *to, const struct pk_features *from);
bool pk_features_are_empty(const struct pk_features *features);
uint64_t pk_features_hash(const struct pk_features *features);

enum {
    PK_ALIKE = 100
};

/* From 0 for nothing in common to PK_ALIKE for the same sets. Two empty ones are half alike. */
int pk_likeness(const struct pk_features *a, const struct pk_features *b);

#endif
