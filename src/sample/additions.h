/* Adding many functions up at once. One at a time, each array and inlinee of a sum is a cache miss that is
 * known only when it is due. In a queue, to which inlinees go as they are met, memory is asked for early. */
#ifndef PK_SAMPLE_ADDITIONS_H
#define PK_SAMPLE_ADDITIONS_H

#include "sample/model.h"

struct pk_sample_addition {
    pk_sample_function *to;
    const pk_sample_function *from;
    uint8_t *mishaps;
};

typedef PK_VEC(struct pk_sample_addition) pk_sample_additions;

/* pk_sample_combine for each, which adds to its `*mishaps`. No two may have the same `to`. `with_hints` is
 * the profile if it has prefetch hints, which keep the distance that they had first; else NULL. Empties the
 * queue. */
void pk_sample_combine_all(const pk_sample_profile *with_hints, struct pk_arena *arena,
                           pk_sample_additions *queue, uint64_t weight);

#endif
