/* Dominators by the iteration of Cooper, Harvey and Kennedy, and from them the natural loops. */
#include "gen/fit/nest.h"

#include <string.h>

#include "base/intern.h"

struct node {
    size_t next_edge;   /* during the search */
    uint32_t position;  /* in `order`, plus one; 0 if unreached */
    uint32_t dominator; /* the immediate one; PK_NO_ID until it is known */
    uint32_t n_dominated;
    uint32_t outermost; /* leads to the header of the largest loop that is known to hold it, or is itself */
};

struct nester {
    struct pk_nested_block *blocks;
    struct node *nodes;
    uint32_t *order, n_reached; /* the blocks in postorder */
    const struct pk_keyed *edges;
    struct pk_keyed *reversed;
    size_t n_edges;
};

#define FOR_EACH_SOURCE(edge, n, block)                                                                      \
    for (const struct pk_keyed *edge = (n)->reversed + pk_keyed_seek((n)->reversed, (n)->n_edges, block);    \
         edge < (n)->reversed + (n)->n_edges && edge->key == (block); edge++)

/* The path from the root is kept in `outermost`, and `n_dominated` marks the blocks that were found. */
static void search_depth_first(struct nester *n) {
    n->nodes[0].n_dominated = 1;
    n->nodes[0].outermost = PK_NO_ID;
    for (uint32_t at = 0; at != PK_NO_ID;) {
        struct node *node = &n->nodes[at];
        if (node->next_edge < n->n_edges && n->edges[node->next_edge].key == at) {
            uint32_t target = (uint32_t)n->edges[node->next_edge++].value;
            if (n->nodes[target].n_dominated) continue;
            n->nodes[target] = (struct node){
                .next_edge = pk_keyed_seek(n->edges, n->n_edges, target), .n_dominated = 1, .outermost = at};
            at = target;
            continue;
        }
        n->order[n->n_reached++] = at;
        uint32_t parent = node->outermost;
        *node =
            (struct node){.position = n->n_reached, .dominator = PK_NO_ID, .n_dominated = 1, .outermost = at};
        at = parent;
    }
}

static uint32_t common_dominator(const struct node *nodes, uint32_t a, uint32_t b) {
    while (a != b) {
        if (nodes[a].position < nodes[b].position)
            a = nodes[a].dominator;
        else
            b = nodes[b].dominator;
    }
    return a;
}

static void find_dominators(struct nester *n) {
    n->nodes[0].dominator = 0;
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (uint32_t i = n->n_reached - 1; i-- > 0;) {
            uint32_t block = n->order[i], dominator = PK_NO_ID;
            FOR_EACH_SOURCE(edge, n, block) {
                uint32_t source = (uint32_t)edge->value;
                if (!n->nodes[source].position || n->nodes[source].dominator == PK_NO_ID) continue;
                dominator = dominator == PK_NO_ID ? source : common_dominator(n->nodes, dominator, source);
            }
            has_changed |= dominator != n->nodes[block].dominator;
            n->nodes[block].dominator = dominator;
        }
    }
}

/* In postorder a block comes before its dominator. */
static void rank_blocks(struct nester *n) {
    for (uint32_t i = 0; i + 1 < n->n_reached; i++)
        n->nodes[n->nodes[n->order[i]].dominator].n_dominated += n->nodes[n->order[i]].n_dominated;
    n->blocks[0] = (struct pk_nested_block){.rank = 1, .end_of_ranks = 2};
    for (uint32_t i = n->n_reached - 1; i-- > 0;) {
        const struct node *node = &n->nodes[n->order[i]];
        uint32_t *next_rank = &n->blocks[node->dominator].end_of_ranks;
        n->blocks[n->order[i]] = (struct pk_nested_block){
            .dominator = node->dominator, .rank = *next_rank, .end_of_ranks = *next_rank + 1};
        *next_rank += node->n_dominated;
    }
}

static uint32_t outermost_of(struct node *nodes, uint32_t at) {
    while (nodes[at].outermost != at) at = nodes[at].outermost = nodes[nodes[at].outermost].outermost;
    return at;
}

/* Walks back from the edges that return to the header. The loops inside it must be known. `pending` has room
 * for every block. */
static void find_loop(struct nester *n, uint32_t header, uint32_t *pending) {
    size_t n_pending = 0;
    pending[n_pending++] = header;
    while (n_pending) {
        uint32_t block = pending[--n_pending];
        FOR_EACH_SOURCE(edge, n, block) {
            if (!pk_dominates(&n->blocks[header], &n->blocks[edge->value])) continue;
            n->blocks[header].loop = header;
            uint32_t member = outermost_of(n->nodes, (uint32_t)edge->value);
            if (member == header) continue;
            n->nodes[member].outermost = header;
            if (n->blocks[member].loop)
                n->blocks[member].outer_loop = header;
            else
                n->blocks[member].loop = header;
            pending[n_pending++] = member;
        }
    }
}

bool pk_nest_blocks(struct pk_nested_block *blocks, uint32_t n_blocks, struct pk_keyed *edges,
                    size_t n_edges) {
    struct nester n = {.blocks = blocks, .edges = edges, .n_edges = n_edges};
    n.nodes = calloc(n_blocks, sizeof *n.nodes);
    n.order = calloc(n_blocks, sizeof *n.order);
    n.reversed = calloc(n_edges + 1, sizeof *n.reversed);
    uint32_t *pending = calloc(n_blocks, sizeof *pending);
    bool ok = n.nodes && n.order && n.reversed && pending;
    for (size_t i = 0; ok && i < n_edges; i++)
        n.reversed[i] = (struct pk_keyed){edges[i].value, edges[i].key};
    if (ok) ok = pk_sort_keyed(edges, n_edges) && pk_sort_keyed(n.reversed, n_edges);
    if (ok) {
        memset(blocks, 0, n_blocks * sizeof *blocks);
        search_depth_first(&n);
        find_dominators(&n);
        rank_blocks(&n);
        for (uint32_t i = 0; i + 1 < n.n_reached; i++) find_loop(&n, n.order[i], pending);
    }
    free(n.nodes);
    free(n.order);
    free(n.reversed);
    free(pending);
    return ok;
}
