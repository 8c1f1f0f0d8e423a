/* A block of n instructions that runs f times should draw samples in proportion to f * n. If they suggest g
 * runs, the Poisson law makes f the less likely the larger n * (f - g * log f) is. That is convex, so the
 * likeliest counts that conserve flow are a minimum-cost flow, once the curve is cut into straight pieces.
 *
 * Each block is two nodes, its way in and its way out. Its guess starts as a shortfall at the first and a
 * surplus at the second, and the arcs between them raise or lower it. */
#include "gen/estimate/balance.h"

#include "base/num.h"
#include "gen/estimate/flow.h"

/* The curve's slope, 16 * (1 - g / f), over pieces whose widths are in sixteenths of g, going away from g. */
static const struct piece {
    int64_t width, slope;
} raising[] = {{4, 2}, {12, 6}, {32, 11}}, lowering[] = {{4, 2}, {4, 10}, {4, 27}, {3, 86}, {1, 1000}};

enum {
    STEEPEST_RISE = 16,
    POSSIBLE_ARROW_COST = 16 * STEEPEST_RISE, // as much as running 16 instructions unseen
    ASSUMED_ITERATIONS = 256,                 // of a loop that has no samples around it
};

static uint32_t way_in(uint32_t block) {
    return 2 * block;
}

static uint32_t way_out(uint32_t block) {
    return 2 * block + 1;
}

static void add_block(struct pk_network *network, uint32_t number, const struct pk_block *block) {
    int64_t sixteenth = (int64_t)(block->count + 15) / 16, n = (int64_t)block->n_instructions;
    uint32_t in = way_in(number), out = way_out(number);
    network->nodes.items[in].surplus = -16 * sixteenth;
    network->nodes.items[out].surplus = 16 * sixteenth;
    pk_network_add_arc(network, in, out, PK_FLOW_UNLIMITED, STEEPEST_RISE * n);
    for (size_t i = 0; sixteenth && i < PK_COUNT_OF(raising); i++)
        pk_network_add_arc(network, in, out, raising[i].width * sixteenth, raising[i].slope * n);
    for (size_t i = 0; sixteenth && i < PK_COUNT_OF(lowering); i++)
        pk_network_add_arc(network, out, in, lowering[i].width * sixteenth, lowering[i].slope * n);
}

static bool find_likeliest_flow(struct pk_graph *graph, struct pk_network *network) {
    if (!pk_network_start(network, 2 * graph->blocks.count)) return false;
    for (size_t i = 0; i < graph->arrows.count; i++) {
        const struct pk_arrow *arrow = &graph->arrows.items[i];
        pk_network_add_arc(network, way_out(arrow->from), way_in(arrow->to), PK_FLOW_UNLIMITED,
                           arrow->kind == PK_ARROW_POSSIBLE ? POSSIBLE_ARROW_COST : 0);
    }
    for (uint32_t i = 0; i < graph->blocks.count; i++) add_block(network, i, &graph->blocks.items[i]);
    return pk_network_solve(network);
}

static void take_counts(struct pk_graph *graph, const struct pk_network *network) {
    for (size_t i = 0; i < graph->blocks.count; i++) graph->blocks.items[i].count = 0;
    for (size_t i = 0; i < graph->arrows.count; i++) {
        struct pk_arrow *arrow = &graph->arrows.items[i];
        arrow->count = (uint64_t)pk_network_flow(network, 2 * i);
        graph->blocks.items[arrow->to].count += arrow->count;
    }
}

static void guess_entries(struct pk_graph *graph) {
    for (size_t i = 0; i < graph->arrows.count; i++) {
        struct pk_arrow *arrow = &graph->arrows.items[i];
        if (arrow->kind == PK_ARROW_ENTRY) arrow->count = 1 + graph->blocks.items[arrow->to].count;
    }
}

/* What joining loops to the entry needs to know of a block. Arrows are positions plus one. */
struct place {
    uint32_t first_arrow[2]; /* of those out of it, and of those into it */
    uint32_t route[2];       /* the next on a shortest way back to the entry, and on one to an exit */
    bool is_fed;             /* flow from the entry reaches it */
};

enum direction {
    FORWARD,
    BACKWARD
};

struct joiner {
    struct pk_graph *graph;
    struct place *places;
    uint32_t (*next_arrow)[2];
    uint32_t *queue;
};

static uint32_t far_end(const struct pk_arrow *arrow, enum direction direction) {
    return direction == FORWARD ? arrow->to : arrow->from;
}

static void find_routes(struct joiner *j, enum direction direction) {
    size_t n_queued = 0;
    j->queue[n_queued++] = PK_BLOCK_OUTSIDE;
    // Arrows that are only possible are for the blocks that have no other route.
    for (int is_last_resort = 0; is_last_resort < 2; is_last_resort++)
        for (size_t i = 0; i < n_queued; i++)
            for (uint32_t a = j->places[j->queue[i]].first_arrow[direction]; a;
                 a = j->next_arrow[a - 1][direction]) {
                const struct pk_arrow *arrow = &j->graph->arrows.items[a - 1];
                uint32_t block = far_end(arrow, direction);
                if (block == PK_BLOCK_OUTSIDE || j->places[block].route[direction] ||
                    (arrow->kind == PK_ARROW_POSSIBLE && !is_last_resort))
                    continue;
                j->places[block].route[direction] = a;
                j->queue[n_queued++] = block;
            }
}

static void mark_fed(struct joiner *j, uint32_t start) {
    size_t n_queued = 0;
    j->queue[n_queued++] = start;
    j->places[start].is_fed = true;
    while (n_queued)
        for (uint32_t a = j->places[j->queue[--n_queued]].first_arrow[FORWARD]; a;
             a = j->next_arrow[a - 1][FORWARD]) {
            const struct pk_arrow *arrow = &j->graph->arrows.items[a - 1];
            if (!arrow->count || j->places[arrow->to].is_fed) continue;
            j->places[arrow->to].is_fed = true;
            j->queue[n_queued++] = arrow->to;
        }
}

/* Adds runs from the entry through the block to an exit. An endless loop has none, and keeps them. */
static void feed(struct joiner *j, uint32_t start, uint64_t amount) {
    for (enum direction direction = FORWARD; direction <= BACKWARD; direction++)
        for (uint32_t block = start; j->places[block].route[direction];) {
            struct pk_arrow *arrow = &j->graph->arrows.items[j->places[block].route[direction] - 1];
            arrow->count += amount;
            j->graph->blocks.items[arrow->to].count += amount;
            block = far_end(arrow, !direction);
        }
    mark_fed(j, start);
}

/* The likeliest flow may go round a hot loop for ever. A compiler would think such a loop unreachable. */
static void join_loops(struct joiner *j) {
    for (uint32_t a = 0; a < j->graph->arrows.count; a++)
        for (enum direction direction = FORWARD; direction <= BACKWARD; direction++) {
            uint32_t *first =
                &j->places[far_end(&j->graph->arrows.items[a], !direction)].first_arrow[direction];
            j->next_arrow[a][direction] = *first;
            *first = a + 1;
        }
    find_routes(j, FORWARD);
    find_routes(j, BACKWARD);
    mark_fed(j, PK_BLOCK_OUTSIDE);
    for (uint32_t block = PK_FIRST_BLOCK; block < j->graph->blocks.count; block++) {
        uint64_t count = j->graph->blocks.items[block].count;
        if (count && !j->places[block].is_fed) feed(j, block, 1 + count / ASSUMED_ITERATIONS);
    }
}

bool pk_graph_balance(struct pk_graph *graph, bool *is_balanced) {
    struct pk_network network = {0};
    struct joiner j = {graph, calloc(graph->blocks.count, sizeof *j.places),
                       calloc(graph->arrows.count + 1, sizeof *j.next_arrow),
                       calloc(graph->blocks.count, sizeof *j.queue)};
    bool ok = j.places && j.next_arrow && j.queue;
    if (ok) ok = find_likeliest_flow(graph, &network);
    *is_balanced = ok && !network.is_too_tangled;
    if (*is_balanced) {
        take_counts(graph, &network);
        join_loops(&j);
    } else {
        guess_entries(graph);
    }
    pk_network_deinit(&network);
    free(j.places);
    free(j.next_arrow);
    free(j.queue);
    return ok;
}
