/* Pairs the functions that only the profile has with those that only the new program has. */
#ifndef PK_MATCH_PAIRING_H
#define PK_MATCH_PAIRING_H

#include "base/intern.h"
#include "match/features.h"

/* Zero the fields that are not known. */
struct pk_stray {
    struct pk_str name;
    uint64_t hash;        /* of its control flow */
    bool has_common_hash; /* so little control flow that other functions have that hash too */
    struct pk_features features;
    uint32_t size; /* in any unit */

    struct pk_stray *partner;
    bool has_namesake; /* the other side has its name, but for what the build directory decides */
};

typedef PK_VEC(struct pk_stray) pk_strays;

/* These return false when memory is out. The first goes by names and hashes alone. */
bool pk_pair_by_name(pk_strays *old, pk_strays *new);
/* That, and then by changed signatures and by code. A guess from a hash alone must also look alike. */
bool pk_pair_functions(pk_strays *old, pk_strays *new);

/* As pk_likeness. They are half alike if the size of either is not known. */
int pk_stray_likeness(const struct pk_stray *a, const struct pk_stray *b);

/* A hash of a symbol without what the build directory decides. */
uint64_t pk_name_stem(struct pk_str symbol);

#endif
