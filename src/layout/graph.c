#include "layout/graph.h"

#include "base/num.h"
#include "base/sort.h"

bool pk_layout_by_density(const struct pk_layout_node *nodes, size_t n_nodes, uint32_t *order) {
    struct pk_keyed *keyed = calloc(n_nodes + 1, sizeof *keyed);
    if (!keyed) return false;
    for (size_t i = 0; i < n_nodes; i++) {
        // The bits of doubles that are not negative sort as the numbers do.
        double density = pk_layout_density(nodes[i]);
        uint64_t bits;
        memcpy(&bits, &density, sizeof bits);
        keyed[i] = (struct pk_keyed){~bits, i};
    }
    bool ok = pk_sort_keyed(keyed, n_nodes);
    for (size_t i = 0; i < n_nodes; i++) order[i] = (uint32_t)keyed[i].value;
    free(keyed);
    return ok;
}

static int by_source_and_target(const void *left, const void *right) {
    const struct pk_layout_edge *a = left, *b = right;
    return a->from != b->from ? PK_ORDER(a->from, b->from) : PK_ORDER(a->to, b->to);
}

void pk_layout_add_up_edges(struct pk_layout_graph *graph) {
    struct pk_layout_edge *edges = graph->edges.items;
    if (graph->edges.count) qsort(edges, graph->edges.count, sizeof *edges, by_source_and_target);
    size_t n_kept = 0;
    for (size_t i = 0; i < graph->edges.count; i++) {
        if (edges[i].from == edges[i].to || edges[i].count == 0) continue;
        bool overflowed;
        if (n_kept && by_source_and_target(&edges[n_kept - 1], &edges[i]) == 0)
            edges[n_kept - 1].count = pk_add_saturating(edges[n_kept - 1].count, edges[i].count, &overflowed);
        else
            edges[n_kept++] = edges[i];
    }
    graph->edges.count = n_kept;
}
