/* One sampled function, as the fitting of counts sees it: blocks with their counts, how they nest, and the
 * pieces of source code in them. */
#ifndef PK_GEN_FIT_SHAPE_H
#define PK_GEN_FIT_SHAPE_H

#include "gen/build.h"
#include "gen/fit/nest.h"
#include "program/flow_graph.h"

/* Neighbouring instructions of one block that come from one place in the source. */
struct pk_piece {
    uint32_t frame, column;
    uint64_t source_line; /* see pk_source_line_key */
    uint32_t block, rank; /* the rank is the block's */
    uint64_t count;
    bool is_branch; /* it ends with a conditional one */
};

/* The paths of one compiled file stay where they are, so the address of one stands for it. */
static inline uint64_t pk_source_line_key(const struct pk_dwarf_frame *place) {
    return (uintptr_t)place->file.ptr * 0x9e3779b97f4a7c15 + place->line;
}

/* A zeroed struct is empty. */
struct pk_shape {
    struct pk_graph graph;
    PK_VEC(struct pk_keyed) edges; /* from the block in `key` to the one in `value`, sorted */
    struct pk_nested_block *nesting;
    uint32_t *by_rank, n_ranked; /* the blocks that can be reached; each comes after those that lead to it */
    PK_VEC(struct pk_piece) pieces; /* by address; none for a block that nothing reaches */
    bool is_rust;
};

/* Replaces the shape. `parts` are as for pk_graph_build, and the counts are those of the build's spans. */
bool pk_shape_build(struct pk_shape *shape, struct pk_build *build, const struct pk_keyed *parts,
                    size_t n_parts);
void pk_shape_deinit(struct pk_shape *shape);

#endif
