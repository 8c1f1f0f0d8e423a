/* From the weights of some blocks to those of the others and of the edges, by the compiler's two rules:
 * blocks that always run equally often share their largest weight, and what goes into a block comes out of
 * it. */
#ifndef PK_ANALYSIS_ANNOTATE_BLOCK_FLOW_H
#define PK_ANALYSIS_ANNOTATE_BLOCK_FLOW_H

#include "profkit/annotate.h"

/* Every end of an edge is an index here, so the caller has blocks for the outside and for indirect jumps.
 * Sets the leaders too. False when memory is out. */
bool pk_spread_weights(struct pk_weighted_block *blocks, uint32_t n_blocks, struct pk_weighted_edge *edges,
                       uint32_t n_edges);

#endif
