/* Pairs the pieces of two versions of a function, as diff pairs lines, but by likeness. */
#ifndef PK_MATCH_ALIGN_H
#define PK_MATCH_ALIGN_H

#include "base/intern.h"
#include "match/features.h"

/* A line, a probe, a block or a counter. */
struct pk_piece {
    struct pk_features features;
    int64_t position; /* rising */
    uint32_t partner; /* an index on the other side, or PK_NO_ID */
};

struct pk_pieces {
    struct pk_piece *items;
    uint32_t count;
};

/* Finds partners for the pieces that have none: in order, and then for runs that moved. `least_likeness` is
 * what a pair needs that has no support from its neighbours. False when memory is out. */
bool pk_align(struct pk_pieces old, struct pk_pieces new, int least_likeness);

/* Where an old position went, judging by the nearest paired pieces before and after it. False if those moved
 * by different distances. Where there is none before, nothing moved there. A paired piece at that position
 * decides alone. */
bool pk_interpolate(struct pk_pieces old, struct pk_pieces new, int64_t position, int64_t *moved);

#endif
