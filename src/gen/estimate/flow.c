/* Successive shortest paths: each surplus goes to the nearest shortfall, found by Dijkstra's algorithm. Node
 * potentials keep every cost it sees from being negative. A search ends at the first shortfall, which in a
 * control-flow graph is nearly always close by. */
#include "gen/estimate/flow.h"

#include "base/num.h"

/* Some hundred times what the main loop of a large interpreter needs. */
#define MAX_ARCS_TRIED 200000000

struct candidate {
    int64_t distance;
    uint32_t node;
};

struct solver {
    struct pk_flow_node *nodes;
    struct pk_flow_arc *arcs;
    PK_VEC(struct candidate) heap;
    PK_VEC(uint32_t) settled;
    uint32_t search;
    uint64_t n_arcs_tried;
    struct pk_flow_node *shortfall; /* the nearest found so far */
};

bool pk_network_start(struct pk_network *network, size_t n_nodes) {
    network->nodes.count = network->arcs.count = 0;
    if (!pk_vec_reserve(&network->nodes, n_nodes)) return false;
    while (network->nodes.count < n_nodes)
        network->nodes.items[network->nodes.count++] = (struct pk_flow_node){0};
    return true;
}

static void link_arc(struct pk_network *network, uint32_t from, uint32_t to, int64_t room, int64_t cost) {
    uint32_t *first = &network->nodes.items[from].first_arc;
    network->arcs.items[network->arcs.count++] = (struct pk_flow_arc){room, cost, to, *first};
    *first = (uint32_t)network->arcs.count;
}

size_t pk_network_add_arc(struct pk_network *network, uint32_t from, uint32_t to, int64_t capacity,
                          int64_t cost) {
    if (network->arcs.count > UINT32_MAX - 2 || !pk_vec_reserve(&network->arcs, 2)) {
        network->is_out_of_memory = true;
        return 0;
    }
    link_arc(network, from, to, capacity, cost);
    link_arc(network, to, from, 0, -cost);
    return network->arcs.count - 2;
}

void pk_network_deinit(struct pk_network *network) {
    pk_vec_deinit(&network->nodes);
    pk_vec_deinit(&network->arcs);
}

static bool offer(struct solver *s, uint32_t node, int64_t distance, uint32_t arc_in) {
    struct pk_flow_node *reached = &s->nodes[node];
    if (reached->search == s->search && reached->distance <= distance) return true;
    reached->search = s->search;
    reached->distance = distance;
    reached->arc_in = arc_in;
    if (reached->surplus < 0) {
        s->shortfall = reached;
        return true;
    }
    if (!pk_vec_reserve(&s->heap, 1)) return false;
    struct candidate *heap = s->heap.items;
    size_t at = s->heap.count++;
    for (; at && heap[(at - 1) / 2].distance > distance; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = (struct candidate){distance, node};
    return true;
}

static struct candidate take_nearest(struct solver *s) {
    struct candidate *heap = s->heap.items, nearest = heap[0], last = heap[--s->heap.count];
    size_t at = 0;
    for (size_t child = 1; child < s->heap.count; at = child, child = 2 * at + 1) {
        if (child + 1 < s->heap.count && heap[child + 1].distance < heap[child].distance) child++;
        if (heap[child].distance >= last.distance) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return nearest;
}

static bool can_improve(const struct solver *s, int64_t distance) {
    return !s->shortfall || distance < s->shortfall->distance;
}

static bool find_shortfall(struct solver *s, uint32_t start) {
    s->search++;
    s->shortfall = NULL;
    s->heap.count = s->settled.count = 0;
    if (!offer(s, start, 0, 0)) return false;
    while (s->heap.count && can_improve(s, s->heap.items[0].distance)) {
        struct candidate nearest = take_nearest(s);
        const struct pk_flow_node *node = &s->nodes[nearest.node];
        if (nearest.distance > node->distance) continue; // a shorter way was found since
        if (!pk_vec_push(&s->settled, nearest.node)) return false;
        for (uint32_t a = node->first_arc; a && can_improve(s, nearest.distance); a = s->arcs[a - 1].next) {
            const struct pk_flow_arc *arc = &s->arcs[a - 1];
            s->n_arcs_tried++;
            if (!arc->room) continue;
            int64_t distance = nearest.distance + arc->cost + node->potential - s->nodes[arc->to].potential;
            if (can_improve(s, distance) && !offer(s, arc->to, distance, a)) return false;
        }
    }
    return s->shortfall != NULL;
}

static struct pk_flow_node *predecessor(const struct solver *s, const struct pk_flow_node *node) {
    return &s->nodes[s->arcs[(node->arc_in - 1) ^ 1].to];
}

static void send_along_path(struct solver *s, struct pk_flow_node *start) {
    struct pk_flow_node *end = s->shortfall;
    for (size_t i = 0; i < s->settled.count; i++) {
        struct pk_flow_node *node = &s->nodes[s->settled.items[i]];
        node->potential += node->distance - end->distance;
    }
    int64_t amount = PK_MIN(start->surplus, -end->surplus);
    for (const struct pk_flow_node *node = end; node != start; node = predecessor(s, node))
        amount = PK_MIN(amount, s->arcs[node->arc_in - 1].room);
    for (const struct pk_flow_node *node = end; node != start; node = predecessor(s, node)) {
        s->arcs[node->arc_in - 1].room -= amount;
        s->arcs[(node->arc_in - 1) ^ 1].room += amount;
    }
    start->surplus -= amount;
    end->surplus += amount;
}

bool pk_network_solve(struct pk_network *network) {
    struct solver s = {.nodes = network->nodes.items, .arcs = network->arcs.items};
    bool ok = !network->is_out_of_memory;
    for (uint32_t node = 0; ok && node < network->nodes.count; node++) {
        while (ok && s.nodes[node].surplus > 0 && s.n_arcs_tried < MAX_ARCS_TRIED) {
            ok = find_shortfall(&s, node);
            if (ok) send_along_path(&s, &s.nodes[node]);
        }
    }
    network->is_too_tangled = s.n_arcs_tried >= MAX_ARCS_TRIED;
    pk_vec_deinit(&s.heap);
    pk_vec_deinit(&s.settled);
    return ok;
}
