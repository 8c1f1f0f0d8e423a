/* What both ways of laying out code start from: pieces of code, and how often control passes between them. */
#ifndef PK_LAYOUT_GRAPH_H
#define PK_LAYOUT_GRAPH_H

#include <stdint.h>

#include "base/vec.h"

/* A function or a basic block. */
struct pk_layout_node {
    uint64_t size_bytes;
    double heat; /* in proportion to the time spent in it */
};

/* A call or a branch. Two nodes may have any number of edges. */
struct pk_layout_edge {
    uint32_t from, to;
    uint64_t count;
};

/* A zeroed struct is empty. */
struct pk_layout_graph {
    PK_VEC(struct pk_layout_node) nodes;
    PK_VEC(struct pk_layout_edge) edges;
};

static inline double pk_layout_density(struct pk_layout_node node) {
    return node.heat / (double)(node.size_bytes ? node.size_bytes : 1);
}

static inline void pk_layout_graph_deinit(struct pk_layout_graph *graph) {
    pk_vec_deinit(&graph->nodes);
    pk_vec_deinit(&graph->edges);
}

/* Fills `order`, which has an element for each node, with the densest nodes first. Equal ones keep their
 * order. False when memory is out. */
bool pk_layout_by_density(const struct pk_layout_node *nodes, size_t n_nodes, uint32_t *order);
/* Leaves one edge for each pair of nodes, sorted by source and then by target. Edges from a node to itself
 * go, since no order changes them. */
void pk_layout_add_up_edges(struct pk_layout_graph *graph);

#endif
