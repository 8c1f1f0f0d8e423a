/* The profiled call graph, in the order in which clang's sample loader and llvm-profgen take functions.
 *
 * Tarjan's algorithm finds the cycles, callees first. A cycle has no right order, so the heaviest calls
 * decide: they are made into a spanning tree (Kruskal), which is then sorted topologically (Kahn). Names
 * break all ties. Until the last step, a function goes by the rank of its name. */
#include "base/num.h"
#include "base/sort.h"
#include "profkit/contexts.h"
#include "sample/model.h"

struct call {
    uint32_t caller, callee;
    uint64_t weight;
    bool is_in_tree;
};

struct node {
    struct pk_str name;
    uint32_t first_call, n_calls;
    uint32_t place, cycle; /* the result */
    /* Tarjan's: when it was found, from 1; the earliest that it reaches; how many calls were followed. */
    uint32_t found, lowest, n_followed;
    bool is_placed;
    uint32_t group, n_waiting; /* Kruskal's union-find, and Kahn's count of callers not yet placed */
    bool is_queued;
};

struct pk_call_graph {
    struct pk_arena arena;
    struct node *nodes;
    uint32_t *order; /* from a place to a node */
    uint32_t n_nodes;
    struct call *calls;
    size_t n_calls;
};

struct builder {
    const pk_sample_profile *profile;
    bool *is_used;                 /* by name */
    PK_VEC(struct pk_keyed) calls; /* the key is caller << 32 | callee, and the value a weight */
};

static bool add_call(struct builder *b, uint32_t caller, uint32_t callee, uint64_t weight) {
    b->is_used[caller] = b->is_used[callee] = true;
    return pk_vec_push(&b->calls, (struct pk_keyed){(uint64_t)caller << 32 | callee, weight});
}

static bool add_calls_of(struct builder *b, const pk_sample_function *function) {
    b->is_used[function->name] = true;
    for (PK_SAMPLE_EACH(target, pk_sample_targets(function)))
        if (!add_call(b, function->name, target->name, target->count)) return false;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        if (!add_call(b, function->name, call->name, pk_sample_entry_count(call->inlinee, false)))
            return false;
        if (pk_sample_is_copy(call->inlinee)) continue; // its base function has the same calls
        if (!add_calls_of(b, call->inlinee)) return false;
    }
    return true;
}

/* Call targets are not used: once recursion is compressed, they can contradict the contexts. */
static bool add_contexts(struct builder *b) {
    const pk_sample_profile *profile = b->profile;
    bool *leads_to_samples = calloc(profile->contexts.count, sizeof *leads_to_samples);
    bool ok = leads_to_samples != NULL;
    for (size_t i = profile->contexts.count; ok && i-- > 1;) {
        const struct pk_sample_context *node = profile->contexts.items[i];
        if (!node->function && !leads_to_samples[i]) continue;
        leads_to_samples[node->parent->number] = b->is_used[node->name] = true;
        uint64_t weight =
            node->function && node->parent->function ? pk_context_call_count(node->function) : 0;
        ok = node->depth == 1 || add_call(b, node->parent->name, node->name, weight);
    }
    free(leads_to_samples);
    return ok;
}

static bool gather_calls(struct builder *b) {
    if (b->profile->traits & PK_SAMPLE_CONTEXTS) return add_contexts(b);
    for (size_t i = 0; i < b->profile->functions.count; i++)
        if (!add_calls_of(b, b->profile->functions.items[i])) return false;
    return true;
}

/* Returns the node of each name, or NULL when memory is out. */
static uint32_t *make_nodes(pk_call_graph *graph, const struct builder *b) {
    const struct pk_interner *names = &b->profile->names;
    size_t n_names = names->strings.count;
    uint32_t *sorted = pk_arena_array(&graph->arena, uint32_t, n_names);
    uint32_t *ranks = pk_arena_array(&graph->arena, uint32_t, n_names);
    graph->nodes = pk_arena_array(&graph->arena, struct node, n_names);
    graph->order = pk_arena_array(&graph->arena, uint32_t, n_names);
    if (!sorted || !ranks || !graph->nodes || !graph->order) return NULL;
    if (!pk_sort_strings(names->strings.items, n_names, sorted)) return NULL;
    for (size_t i = 0; i < n_names; i++) {
        if (!b->is_used[sorted[i]]) continue;
        uint32_t rank = ranks[sorted[i]] = graph->n_nodes++;
        graph->nodes[rank] = (struct node){.name = names->strings.items[sorted[i]], .group = rank};
    }
    return ranks;
}

static bool make_calls(pk_call_graph *graph, struct builder *b, const uint32_t *ranks, uint64_t min_weight) {
    struct pk_keyed *items = b->calls.items;
    size_t n = b->calls.count;
    for (size_t i = 0; i < n; i++)
        items[i].key = (uint64_t)ranks[items[i].key >> 32] << 32 | ranks[(uint32_t)items[i].key];
    if (n >= UINT32_MAX || !pk_sort_keyed(items, n)) return false;
    graph->calls = pk_arena_array(&graph->arena, struct call, n);
    if (!graph->calls) return false;
    for (size_t i = 0; i < n;) {
        uint64_t key = items[i].key, weight = 0;
        bool overflowed;
        for (; i < n && items[i].key == key; i++)
            weight = pk_add_saturating(weight, items[i].value, &overflowed);
        if (weight < min_weight) continue;
        struct node *caller = &graph->nodes[key >> 32];
        if (caller->n_calls++ == 0) caller->first_call = (uint32_t)graph->n_calls;
        graph->calls[graph->n_calls++] =
            (struct call){(uint32_t)(key >> 32), (uint32_t)key, .weight = weight};
    }
    return true;
}

struct sorter {
    pk_call_graph *graph;
    uint32_t *path, *pending; /* the search's own stack, and the nodes that are in no cycle yet */
    uint32_t depth, n_pending, n_found;
    uint32_t n_unplaced;       /* places are given out from the last */
    struct pk_keyed *heaviest; /* the calls within one cycle */
};

static uint32_t group_of(struct node *nodes, uint32_t node) {
    while (nodes[node].group != node) node = nodes[node].group = nodes[nodes[node].group].group;
    return node;
}

/* Marks the heaviest calls that connect the members of a cycle without forming one. A callee that is not
 * placed yet is a member too. */
static bool span_cycle(struct sorter *s, const uint32_t *members, uint32_t n_members, size_t *n_inner) {
    struct node *nodes = s->graph->nodes;
    *n_inner = 0;
    for (uint32_t i = n_members; i-- > 0;)
        for (uint32_t k = 0, call = nodes[members[i]].first_call; k < nodes[members[i]].n_calls; k++, call++)
            if (!nodes[s->graph->calls[call].callee].is_placed)
                s->heaviest[(*n_inner)++] = (struct pk_keyed){~s->graph->calls[call].weight, call};
    if (!pk_sort_keyed(s->heaviest, *n_inner)) return false;
    for (size_t i = 0; i < *n_inner; i++) {
        struct call *call = &s->graph->calls[s->heaviest[i].value];
        uint32_t from = group_of(nodes, call->caller), to = group_of(nodes, call->callee);
        if (from == to) continue;
        nodes[to].group = from;
        nodes[call->callee].n_waiting++;
        call->is_in_tree = true;
    }
    return true;
}

static bool place_cycle(struct sorter *s, const uint32_t *members, uint32_t n_members) {
    struct node *nodes = s->graph->nodes;
    size_t n_inner;
    if (!span_cycle(s, members, n_members, &n_inner)) return false;
    uint32_t first = s->n_unplaced -= n_members, *queue = s->graph->order + first, n_queued = 0;
    if (n_inner == 0) queue[n_queued++] = members[0];
    for (size_t i = 0; i < n_inner; i++) {
        uint32_t caller = s->graph->calls[s->heaviest[i].value].caller;
        if (!nodes[caller].is_queued && nodes[caller].n_waiting == 0) queue[n_queued++] = caller;
        nodes[caller].is_queued = true;
    }
    for (uint32_t i = 0; i < n_queued; i++) {
        struct node *node = &nodes[queue[i]];
        node->place = first + i;
        node->cycle = first;
        node->is_placed = true;
        for (uint32_t k = 0; k < node->n_calls; k++) {
            const struct call *call = &s->graph->calls[node->first_call + k];
            if (call->is_in_tree && --nodes[call->callee].n_waiting == 0) queue[n_queued++] = call->callee;
        }
    }
    return true;
}

static void discover(struct sorter *s, uint32_t node) {
    s->graph->nodes[node].found = s->graph->nodes[node].lowest = ++s->n_found;
    s->path[s->depth++] = s->pending[s->n_pending++] = node;
}

static bool search_from(struct sorter *s, uint32_t start) {
    struct node *nodes = s->graph->nodes;
    for (discover(s, start); s->depth;) {
        uint32_t current = s->path[s->depth - 1];
        struct node *node = &nodes[current];
        if (node->n_followed < node->n_calls) {
            uint32_t callee = s->graph->calls[node->first_call + node->n_followed].callee;
            if (!nodes[callee].found) {
                discover(s, callee);
                continue;
            }
            if (!nodes[callee].is_placed) node->lowest = PK_MIN(node->lowest, nodes[callee].lowest);
            node->n_followed++;
            continue;
        }
        s->depth--;
        if (node->lowest != node->found) continue;
        uint32_t end = s->n_pending;
        while (s->pending[--s->n_pending] != current) continue;
        if (!place_cycle(s, s->pending + s->n_pending, end - s->n_pending)) return false;
    }
    return true;
}

static bool sort_top_down(pk_call_graph *graph) {
    struct pk_arena scratch = {0};
    struct sorter s = {.graph = graph,
                       .path = pk_arena_array(&scratch, uint32_t, graph->n_nodes),
                       .pending = pk_arena_array(&scratch, uint32_t, graph->n_nodes),
                       .heaviest = pk_arena_array(&scratch, struct pk_keyed, graph->n_calls),
                       .n_unplaced = graph->n_nodes};
    bool ok = s.path && s.pending && s.heaviest;
    for (uint32_t node = 0; ok && node < graph->n_nodes; node++)
        ok = graph->nodes[node].found || search_from(&s, node);
    pk_arena_deinit(&scratch);
    return ok;
}

static bool build(pk_call_graph *graph, struct builder *b, uint64_t min_weight) {
    if (!gather_calls(b)) return false;
    const uint32_t *ranks = make_nodes(graph, b);
    if (!ranks) return false;
    if (!make_calls(graph, b, ranks, min_weight)) return false;
    return sort_top_down(graph);
}

pk_call_graph *pk_call_graph_open(const pk_sample_profile *profile, uint64_t min_weight,
                                  struct pk_error *err) {
    pk_call_graph *graph = calloc(1, sizeof *graph);
    struct builder b = {.profile = profile,
                        .is_used = calloc(profile->names.strings.count + 1, sizeof(bool))};
    bool ok = graph && b.is_used && build(graph, &b, min_weight);
    free(b.is_used);
    pk_vec_deinit(&b.calls);
    if (ok) return graph;
    pk_call_graph_close(graph);
    (void)pk_fail_nomem(err);
    return NULL;
}

void pk_call_graph_close(pk_call_graph *graph) {
    if (graph) pk_arena_deinit(&graph->arena);
    free(graph);
}

static const struct node *node_at(const pk_call_graph *graph, size_t function) {
    return &graph->nodes[graph->order[function]];
}

size_t pk_call_graph_function_count(const pk_call_graph *graph) {
    return graph->n_nodes;
}

struct pk_str pk_call_graph_name(const pk_call_graph *graph, size_t function) {
    return node_at(graph, function)->name;
}

size_t pk_call_graph_cycle(const pk_call_graph *graph, size_t function) {
    return node_at(graph, function)->cycle;
}

size_t pk_call_graph_call_count(const pk_call_graph *graph, size_t function) {
    return node_at(graph, function)->n_calls;
}

struct pk_call pk_call_graph_call_at(const pk_call_graph *graph, size_t function, size_t index) {
    const struct call *call = &graph->calls[node_at(graph, function)->first_call + index];
    return (struct pk_call){graph->nodes[call->callee].place, call->weight};
}
