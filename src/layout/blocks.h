/* An order of a function's basic blocks in which frequent branches fall through, or at least are short. */
#ifndef PK_LAYOUT_BLOCKS_H
#define PK_LAYOUT_BLOCKS_H

#include "layout/graph.h"

/* The search takes time that grows with the square of the blocks. More than these keep their order. */
#define PK_LAYOUT_MAX_BLOCKS 20000

/* Fills `order`, which has an element for each node. Node 0 is the entry, and stays first. It adds up the
 * graph's edges. False when memory is out. */
bool pk_layout_blocks(struct pk_layout_graph *branches, uint32_t *order);

#endif
