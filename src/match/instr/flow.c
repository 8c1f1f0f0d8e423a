/* The flow through a host's blocks, as a problem of least cost. A block starts with the count that is wished
 * for it, and each unit more or less has a price that says how firm the wish is. */
#include "gen/estimate/flow.h"

#include "match/instr/host.h"

/* For each unit. A call that does not return is dear, as the compiler knows nothing of those. */
enum {
    COST_OF_FREE_BLOCK = 1,
    COST_OF_GUESS = 4,
    COST_OF_CARRIED_COUNT = 40,
    COST_OF_SHARED_COUNTER = 100, /* while it is not known how its blocks share it */
    COST_OF_HIDDEN_WAY_IN = 300,
    COST_OF_CARRIED_COUNTER = 5000,
    COST_OF_LEAK = 20000,
    COST_OF_MEASURED_COUNTER = 100000,
};

struct target {
    int64_t count, cost;
    size_t up, down; /* its arcs */
};

struct fitter {
    struct pk_host *host;
    const uint64_t *values;
    const struct pk_wish *wishes;
    struct target *targets; /* by block */
    uint64_t *sums;         /* by counter: its value under the graph's counts */
    uint32_t *n_blocks;     /* by counter: those that count it */
    struct pk_network network;
};

static void aim_at_wishes(const struct fitter *f) {
    static const int64_t costs[] = {[PK_NO_WISH] = COST_OF_FREE_BLOCK,
                                    [PK_GUESSED] = COST_OF_GUESS,
                                    [PK_CARRIED_OVER] = COST_OF_CARRIED_COUNT};
    for (uint32_t b = 0; b < f->host->n_blocks; b++) {
        struct pk_wish wish = f->wishes ? f->wishes[b] : (struct pk_wish){0};
        f->targets[b] =
            (struct target){.count = (int64_t)PK_MIN(wish.count, PK_MAX_FLOW), .cost = costs[wish.firmness]};
    }
}

/* Copies of a block share a counter. They do so in the proportions of the graph's counts so far. */
static void aim_at_counters(const struct fitter *f, bool knows_shares) {
    const struct pk_host *host = f->host;
    int64_t firm = f->wishes ? COST_OF_CARRIED_COUNTER : COST_OF_MEASURED_COUNTER;
    pk_host_read_counters(host, f->sums);
    for (size_t i = 0; i < host->mentions.count; i++) {
        struct pk_mention m = host->mentions.items[i];
        if (!m.step || f->values[m.counter] == PK_UNKNOWN_VALUE) continue;
        double share = 1.0 / m.step / f->n_blocks[m.counter];
        if (f->sums[m.counter])
            share = (double)host->graph.blocks.items[m.block].count / (double)f->sums[m.counter];
        struct target target = {.count = (int64_t)(share * (double)f->values[m.counter] + 0.5), .cost = firm};
        if (f->n_blocks[m.counter] > 1 && target.count)
            target.cost = knows_shares ? firm / 8 : COST_OF_SHARED_COUNTER;
        if (f->n_blocks[m.counter] > 1 && !knows_shares && f->values[m.counter])
            target.cost = COST_OF_SHARED_COUNTER;
        if (target.cost > f->targets[m.block].cost) f->targets[m.block] = target;
    }
}

static int64_t cost_of_arrow(const struct pk_arrow *arrow) {
    if (arrow->kind != PK_ARROW_POSSIBLE) return 0;
    return arrow->to == PK_BLOCK_OUTSIDE ? COST_OF_LEAK : COST_OF_HIDDEN_WAY_IN;
}

/* A block is two nodes, its way in and its way out. The arrows' arcs come first, and in their order. */
static bool solve(struct fitter *f) {
    struct pk_network *network = &f->network;
    struct pk_graph *graph = &f->host->graph;
    if (!pk_network_start(network, 2 * (size_t)f->host->n_blocks)) return false;
    for (size_t i = 0; i < graph->arrows.count; i++) {
        const struct pk_arrow *arrow = &graph->arrows.items[i];
        pk_network_add_arc(network, 2 * arrow->from + 1, 2 * arrow->to, PK_FLOW_UNLIMITED,
                           cost_of_arrow(arrow));
    }
    for (uint32_t b = 0; b < f->host->n_blocks; b++) {
        struct target *target = &f->targets[b];
        network->nodes.items[2 * (size_t)b].surplus -= target->count;
        network->nodes.items[2 * (size_t)b + 1].surplus += target->count;
        target->up = pk_network_add_arc(network, 2 * b, 2 * b + 1, PK_FLOW_UNLIMITED, target->cost);
        target->down = pk_network_add_arc(network, 2 * b + 1, 2 * b, target->count, target->cost);
    }
    if (!pk_network_solve(network)) return false;
    for (size_t i = 0; i < graph->arrows.count; i++)
        graph->arrows.items[i].count = (uint64_t)pk_network_flow(network, 2 * i);
    for (uint32_t b = 0; b < f->host->n_blocks; b++) {
        const struct target *target = &f->targets[b];
        graph->blocks.items[b].count = (uint64_t)(target->count + pk_network_flow(network, target->up) -
                                                  pk_network_flow(network, target->down));
    }
    return true;
}

static bool fit(struct fitter *f) {
    struct pk_host *host = f->host;
    bool has_shared = false;
    for (size_t i = 0; i < host->mentions.count; i++)
        if (host->mentions.items[i].step) has_shared |= ++f->n_blocks[host->mentions.items[i].counter] > 1;
    for (uint32_t b = 0; b < host->n_blocks; b++)
        host->graph.blocks.items[b].count = f->wishes ? f->wishes[b].count : 0;
    for (int round = 0; round <= has_shared && !f->network.is_too_tangled; round++) {
        aim_at_wishes(f);
        aim_at_counters(f, round > 0);
        if (!solve(f)) return false;
    }
    return true;
}

bool pk_host_fit_flow(struct pk_host *host, const uint64_t *values, const struct pk_wish *wishes,
                      bool *is_solved) {
    struct fitter f = {.host = host,
                       .values = values,
                       .wishes = wishes,
                       .targets = pk_arena_array(&host->arena, struct target, host->n_blocks),
                       .sums = pk_arena_array(&host->arena, uint64_t, host->function->n_counters),
                       .n_blocks = pk_arena_array(&host->arena, uint32_t, host->function->n_counters)};
    bool ok = f.targets && f.sums && f.n_blocks && fit(&f);
    *is_solved = !f.network.is_too_tangled;
    pk_network_deinit(&f.network);
    return ok;
}

void pk_host_read_counters(const struct pk_host *host, uint64_t *values) {
    memset(values, 0, host->function->n_counters * sizeof *values);
    for (size_t i = 0; i < host->mentions.count; i++) {
        const struct pk_mention *m = &host->mentions.items[i];
        values[m->counter] += m->step * host->graph.blocks.items[m->block].count;
    }
}
