/* How the blocks of a function nest: which dominate which, and which loop each is in. */
#ifndef PK_GEN_FIT_NEST_H
#define PK_GEN_FIT_NEST_H

#include "base/sort.h"
#include "base/vec.h"

/* Block 0 leads to every way into the function. It also stands for "no loop". */
struct pk_nested_block {
    uint32_t dominator;          /* the immediate one */
    uint32_t loop;               /* the header of the innermost loop, which a header is itself in */
    uint32_t outer_loop;         /* for a header: that of the loop around its own */
    uint32_t rank, end_of_ranks; /* it dominates the blocks whose ranks lie between; both 0 if unreached */
};

/* Each edge has its source as key and its target as value, and they are sorted here. Fills `blocks`. A cycle
 * with several ways in is no loop. False when memory is out. */
bool pk_nest_blocks(struct pk_nested_block *blocks, uint32_t n_blocks, struct pk_keyed *edges,
                    size_t n_edges);

static inline bool pk_dominates(const struct pk_nested_block *a, const struct pk_nested_block *b) {
    return a->rank <= b->rank && b->rank < a->end_of_ranks;
}

#endif
