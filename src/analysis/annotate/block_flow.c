/* A block is an edge between two nodes, its way in and its way out, so that one rule serves blocks and edges.
 *
 * The compiler's classes, where one block dominates, the other post-dominates and both are in one loop, are
 * the blocks that lie on the same cycles once the exits lead back to the entry. To find those, each edge that
 * closes a cycle gets a random label, and the labels at every node are made to cancel. */
#include "analysis/annotate/block_flow.h"

#include "analysis/profile.h"
#include "base/random.h"

struct node {
    uint32_t parent;                 /* while a spanning forest is built */
    uint32_t n_open, open_links;     /* the links that have no value yet, and the XOR of their numbers */
    uint64_t label, inflow, outflow; /* over the others */
};

struct link {
    uint32_t from, to;
    bool is_known;
    uint64_t value;
};

struct network {
    struct node *nodes;
    struct link *links; /* the blocks, then the edges */
    uint32_t n_nodes, n_links;
    uint32_t *ready; /* nodes that have come down to one open link */
    uint32_t n_ready;
};

/* A node comes down to one open link at most once. */
static void mark_ready(struct network *net, uint32_t node) {
    if (net->n_ready < net->n_nodes) net->ready[net->n_ready++] = node;
}

static void open_links(struct network *net) {
    memset(net->nodes, 0, net->n_nodes * sizeof *net->nodes);
    for (uint32_t i = 0; i < net->n_links; i++) {
        struct link *link = &net->links[i];
        link->is_known = false;
        net->nodes[link->from].n_open++;
        net->nodes[link->from].open_links ^= i;
        net->nodes[link->to].n_open++;
        net->nodes[link->to].open_links ^= i;
    }
    net->n_ready = 0;
    for (uint32_t i = 0; i < net->n_nodes; i++)
        if (net->nodes[i].n_open == 1) mark_ready(net, i);
}

static void close_end(struct network *net, uint32_t at, uint32_t link, uint64_t value) {
    struct node *node = &net->nodes[at];
    node->label ^= value;
    node->open_links ^= link;
    if (--node->n_open == 1) mark_ready(net, at);
}

static void set_link(struct network *net, uint32_t number, uint64_t value) {
    struct link *link = &net->links[number];
    link->is_known = true;
    link->value = value;
    net->nodes[link->from].outflow = pk_weight_sum(net->nodes[link->from].outflow, value);
    net->nodes[link->to].inflow = pk_weight_sum(net->nodes[link->to].inflow, value);
    close_end(net, link->from, number, value);
    close_end(net, link->to, number, value);
}

/* Gives a value to each link that is the last open one at some node. */
static void settle(struct network *net, bool of_labels) {
    for (uint32_t i = 0; i < net->n_ready; i++) {
        const struct node *node = &net->nodes[net->ready[i]];
        if (node->n_open != 1) continue;
        bool goes_out = net->links[node->open_links].from == net->ready[i];
        uint64_t have = goes_out ? node->inflow : node->outflow,
                 spent = goes_out ? node->outflow : node->inflow;
        set_link(net, node->open_links, of_labels ? node->label : have - PK_MIN(have, spent));
    }
    net->n_ready = 0;
}

static uint32_t root_of(struct node *nodes, uint32_t at) {
    while (nodes[at].parent != at) at = nodes[at].parent = nodes[nodes[at].parent].parent;
    return at;
}

static void label_links(struct network *net) {
    struct pk_random random;
    pk_random_init(&random, PK_RANDOM_DEFAULT_SEED);
    open_links(net);
    for (uint32_t i = 0; i < net->n_nodes; i++) net->nodes[i].parent = i;
    for (uint32_t i = 0; i < net->n_links; i++) {
        uint32_t from = root_of(net->nodes, net->links[i].from), to = root_of(net->nodes, net->links[i].to);
        net->nodes[from].parent = to;
        if (from != to) continue;
        uint64_t high = pk_random_next(&random);
        set_link(net, i, high << 32 | pk_random_next(&random));
    }
    settle(net, true);
}

/* The entry count outranks samples, which hoisted code carries out of loops. */
static void offer_weight(struct pk_weighted_block *to, const struct pk_weighted_block *from) {
    bool is_entry = from->origin == PK_WEIGHT_ENTRY;
    if (from->origin == PK_WEIGHT_UNKNOWN || to->origin == PK_WEIGHT_ENTRY) return;
    if (!is_entry && to->origin != PK_WEIGHT_UNKNOWN && to->weight >= from->weight) return;
    to->weight = from->weight;
    to->origin = is_entry ? PK_WEIGHT_ENTRY : PK_WEIGHT_CLASS;
}

static bool share_within_classes(const struct network *net, struct pk_weighted_block *blocks,
                                 uint32_t n_blocks) {
    struct pk_map leaders = {0};
    for (uint32_t i = 0; i < n_blocks; i++) {
        uint64_t label = net->links[i].value, *first = pk_map_at(&leaders, label);
        if (!first) {
            pk_map_deinit(&leaders);
            return false;
        }
        if (!*first || !label) *first = (uint64_t)i + 1; // a block on no cycle has no equal
        blocks[i].leader = (uint32_t)*first - 1;
    }
    pk_map_deinit(&leaders);
    for (uint32_t i = 0; i < n_blocks; i++) offer_weight(&blocks[blocks[i].leader], &blocks[i]);
    for (uint32_t i = 0; i < n_blocks; i++) offer_weight(&blocks[i], &blocks[blocks[i].leader]);
    return true;
}

/* Where a block's known edges use up its weight, the others carry nothing. Returns whether there were any. */
static bool close_spent_edges(struct network *net, uint32_t n_blocks) {
    bool has_closed = false;
    for (uint32_t i = n_blocks; i < net->n_links; i++) {
        const struct link *edge = &net->links[i];
        const struct node *from = &net->nodes[edge->from], *to = &net->nodes[edge->to];
        bool is_source_spent = net->links[edge->from / 2].is_known && from->outflow >= from->inflow;
        bool is_target_full = net->links[edge->to / 2].is_known && to->inflow >= to->outflow;
        if (edge->is_known || !(is_source_spent || is_target_full)) continue;
        set_link(net, i, 0);
        has_closed = true;
    }
    return has_closed;
}

static void conserve_flow(struct network *net, struct pk_weighted_block *blocks, uint32_t n_blocks) {
    enum {
        MAX_ROUNDS = 100 /* the compiler's */
    };
    open_links(net);
    for (uint32_t i = 0; i < n_blocks; i++)
        if (blocks[i].origin != PK_WEIGHT_UNKNOWN) set_link(net, i, blocks[i].weight);
    settle(net, false);
    for (unsigned round = 0; round < MAX_ROUNDS && close_spent_edges(net, n_blocks); round++)
        settle(net, false);
    for (uint32_t i = 0; i < n_blocks; i++) {
        if (blocks[i].origin != PK_WEIGHT_UNKNOWN || !net->links[i].is_known) continue;
        blocks[i].weight = net->links[i].value;
        blocks[i].origin = PK_WEIGHT_FLOW;
    }
}

bool pk_spread_weights(struct pk_weighted_block *blocks, uint32_t n_blocks, struct pk_weighted_edge *edges,
                       uint32_t n_edges) {
    struct network net = {.n_nodes = 2 * n_blocks, .n_links = n_blocks + n_edges};
    net.nodes = calloc((size_t)net.n_nodes + 1, sizeof *net.nodes);
    net.links = calloc((size_t)net.n_links + 1, sizeof *net.links);
    net.ready = calloc((size_t)net.n_nodes + 1, sizeof *net.ready);
    bool ok = net.nodes && net.links && net.ready;
    if (ok) {
        for (uint32_t i = 0; i < n_blocks; i++) net.links[i] = (struct link){.from = 2 * i, .to = 2 * i + 1};
        for (uint32_t i = 0; i < n_edges; i++)
            net.links[n_blocks + i] = (struct link){.from = 2 * edges[i].from + 1, .to = 2 * edges[i].to};
        label_links(&net);
        ok = share_within_classes(&net, blocks, n_blocks);
    }
    if (ok) conserve_flow(&net, blocks, n_blocks);
    for (uint32_t i = 0; ok && i < n_edges; i++) {
        edges[i].is_known = net.links[n_blocks + i].is_known;
        edges[i].weight = edges[i].is_known ? net.links[n_blocks + i].value : 0;
    }
    free(net.nodes);
    free(net.links);
    free(net.ready);
    return ok;
}
