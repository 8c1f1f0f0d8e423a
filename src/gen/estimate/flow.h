/* The cheapest flow through a network that evens out its nodes' surpluses and shortfalls. */
#ifndef PK_GEN_ESTIMATE_FLOW_H
#define PK_GEN_ESTIMATE_FLOW_H

#include <stdint.h>

#include "base/vec.h"

#define PK_FLOW_UNLIMITED ((int64_t)1 << 62)

struct pk_flow_node {
    int64_t surplus;
    int64_t potential, distance;
    uint32_t first_arc, arc_in; /* positions plus one */
    uint32_t search;            /* the last that reached it */
};

/* Arcs come in pairs: what one carries is room on the other, which runs the opposite way and refunds the
 * cost. */
struct pk_flow_arc {
    int64_t room, cost;
    uint32_t to, next;
};

/* A zeroed struct can be started. Running out of memory sticks, and shows in pk_network_solve. */
struct pk_network {
    PK_VEC(struct pk_flow_node) nodes;
    PK_VEC(struct pk_flow_arc) arcs;
    bool is_out_of_memory;
    bool is_too_tangled; /* solving was given up, as it would have taken more than seconds */
};

/* Empties it, and makes nodes without surplus. */
bool pk_network_start(struct pk_network *network, size_t n_nodes);
/* `cost` is per unit, and not negative. Returns the arc's number. */
size_t pk_network_add_arc(struct pk_network *network, uint32_t from, uint32_t to, int64_t capacity,
                          int64_t cost);
/* Every surplus must have a way to a shortfall. False when memory is out. */
bool pk_network_solve(struct pk_network *network);
void pk_network_deinit(struct pk_network *network);

static inline int64_t pk_network_flow(const struct pk_network *network, size_t arc) {
    return network->arcs.items[arc + 1].room;
}

#endif
