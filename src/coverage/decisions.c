/* A decision's conditions form a graph: each outcome of a condition is an edge to the next condition, or to
 * the end. A test vector is a path from condition 0 to the end, and the program sets a bit for each path that
 * it takes. There are two ways to number the bits:
 *
 * - clang 18, whose profiles have indexed version 11: the bitmap index is the decision's first byte, and a
 *   path's number has a 1 for each condition that was true.
 * - Later compilers: the bitmap index is the bit after the decision's last. Each edge has an offset, and a
 *   path's number is the sum of its edges' offsets.
 *
 * Both have the same version of the mapping. A function's first decision has index 0 only in the old way, so
 * that tells them apart, whichever tool merged the profile. */
#include "coverage/decisions.h"

#include "base/sort.h"

enum {
    MAX_OLD_CONDITIONS = 6,
    MAX_VECTOR_BYTES = 1 << 20, /* the vectors that ran, times the conditions */
};

#define NO_EDGE UINT32_MAX

/* Edge 2 * id + outcome leaves condition `id`. */
struct edge {
    uint64_t offset;
    uint32_t next_to_same_node;
};

/* A condition; or the end, which comes after them. */
struct node {
    const struct pk_cov_mcdc_entry *condition;
    uint64_t n_paths;   /* that lead here */
    uint32_t last_edge; /* of those that lead here, which are linked in falling order of offset */
    uint32_t n_waiting; /* edges that lead here and have no offset yet */
    uint32_t position;  /* in the report */
};

struct graph {
    const struct pk_cov_mcdc_entry *decision;
    struct node *nodes;
    struct edge *edges;
    uint32_t n_found;
    size_t last_entry; /* the index of its last condition in the mapping */
};

struct evaluator {
    struct pk_cov_decoder *d;
    struct pk_arena scratch;
    PK_VEC(struct graph) open, complete;
    PK_VEC(struct pk_keyed) keyed;
    bool has_old_numbering;
    struct pk_error *err;
};

static bool fail_damaged(struct evaluator *e) {
    return pk_fail(e->err, PK_ERR_MALFORMED, "damaged: the conditions of an MC/DC decision do not fit it");
}

/* ---- Giving conditions to their decisions ---- */

static bool take_entry(struct evaluator *e, size_t index) {
    const struct pk_cov_mcdc_entry *entry = &e->d->mcdc_entries.items[index];
    if (entry->n_conditions) {
        if (entry->n_conditions >= e->d->mcdc_entries.count) return fail_damaged(e);
        struct graph graph = {.decision = entry};
        graph.nodes = pk_arena_array(&e->scratch, struct node, entry->n_conditions + 1);
        graph.edges = pk_arena_array(&e->scratch, struct edge, 2 * (size_t)entry->n_conditions);
        e->has_old_numbering |= entry->bitmap_index == 0;
        return (graph.nodes && graph.edges && pk_vec_push(&e->open, graph)) || pk_fail_nomem(e->err);
    }
    if (e->open.count == 0) return true;
    struct graph *graph = &e->open.items[e->open.count - 1];
    int32_t n = (int32_t)graph->decision->n_conditions;
    if (entry->id >= n || entry->next[0] >= n || entry->next[1] >= n) return fail_damaged(e);
    if (graph->nodes[entry->id].condition) return fail_damaged(e);
    graph->nodes[entry->id].condition = entry;
    graph->last_entry = PK_MAX(graph->last_entry, index);
    if (++graph->n_found < graph->decision->n_conditions) return true;
    e->open.count--;
    return pk_vec_push(&e->complete, *graph) || pk_fail_nomem(e->err);
}

/* In the order of the expanded text, a decision's conditions follow it, and decisions nest. */
static bool walk_part(struct evaluator *e, uint32_t index) {
    const struct pk_cov_decoder *d = e->d;
    const struct pk_cov_part *part = &d->parts.items[index];
    size_t next = d->links.items[index].first_mcdc_entry;
    size_t end =
        index + 1 < d->parts.count ? d->links.items[index + 1].first_mcdc_entry : d->mcdc_entries.count;
    for (uint32_t i = part->first_region;; i++) {
        for (; next < end && d->mcdc_entries.items[next].n_regions_before <= i; next++)
            if (!take_entry(e, next)) return false;
        if (i == part->first_region + part->n_regions) return true;
        const struct pk_cov_region *region = &d->regions.items[i];
        if (region->kind == PK_COV_EXPANSION && !walk_part(e, region->expanded_part)) return false;
    }
}

/* ---- Numbering the paths ---- */

static uint32_t target_of(const struct graph *graph, uint32_t edge) {
    int32_t next = graph->nodes[edge / 2].condition->next[edge % 2];
    return next < 0 ? graph->decision->n_conditions : (uint32_t)next;
}

/* The paths through the edge get the next numbers among those that lead to its target. */
static bool number_edge(struct graph *graph, uint32_t edge) {
    struct node *target = &graph->nodes[target_of(graph, edge)];
    graph->edges[edge] = (struct edge){target->n_paths, target->last_edge};
    target->last_edge = edge;
    target->n_paths += graph->nodes[edge / 2].n_paths;
    return target->n_paths <= INT32_MAX;
}

/* The compiler numbers edges breadth first, except that those to the end go by falling number of paths. */
static bool number_paths(struct evaluator *e, struct graph *graph) {
    uint32_t n = graph->decision->n_conditions, n_queued = 1;
    uint32_t *queue = pk_arena_array(&e->scratch, uint32_t, n);
    e->keyed.count = 0;
    if (!queue || !pk_vec_reserve(&e->keyed, 2 * (size_t)n)) return pk_fail_nomem(e->err);
    for (uint32_t id = 0; id <= n; id++) graph->nodes[id].last_edge = NO_EDGE;
    for (uint32_t edge = 0; edge < 2 * n; edge++) graph->nodes[target_of(graph, edge)].n_waiting++;
    if (graph->nodes[0].n_waiting) return fail_damaged(e);
    graph->nodes[0].n_paths = 1;
    for (uint32_t i = 0; i < n_queued; i++) {
        for (uint32_t edge = 2 * queue[i]; edge < 2 * queue[i] + 2; edge++) {
            uint32_t target = target_of(graph, edge);
            if (target == n) {
                e->keyed.items[e->keyed.count++] = (struct pk_keyed){~graph->nodes[edge / 2].n_paths, edge};
                continue;
            }
            if (!number_edge(graph, edge)) return fail_damaged(e);
            if (--graph->nodes[target].n_waiting == 0) queue[n_queued++] = target;
        }
    }
    if (n_queued < n) return fail_damaged(e);
    if (!pk_sort_keyed(e->keyed.items, e->keyed.count)) return pk_fail_nomem(e->err);
    for (size_t i = 0; i < e->keyed.count; i++)
        if (!number_edge(graph, (uint32_t)e->keyed.items[i].value)) return fail_damaged(e);
    return true;
}

/* Goes back from the end along a path, writing its vector if one is given. Returns the decision's outcome. */
static bool trace_path(const struct graph *graph, uint64_t number, uint8_t *vector) {
    bool outcome = false;
    for (uint32_t id = graph->decision->n_conditions; id != 0;) {
        uint32_t edge = graph->nodes[id].last_edge;
        while (graph->edges[edge].offset > number) edge = graph->edges[edge].next_to_same_node;
        if (id == graph->decision->n_conditions) outcome = edge % 2;
        if (!vector) break;
        number -= graph->edges[edge].offset;
        id = edge / 2;
        vector[graph->nodes[id].position] = edge % 2 ? PK_COV_TRUE : PK_COV_FALSE;
    }
    return outcome;
}

/* Converts an old number. False if it has a 1 for a condition that the path does not reach. */
static bool renumber(const struct graph *graph, uint64_t true_conditions, uint64_t *number) {
    *number = 0;
    for (uint32_t id = 0; id != graph->decision->n_conditions;) {
        uint32_t edge = 2 * id + (true_conditions >> id & 1);
        true_conditions &= ~(UINT64_C(1) << id);
        *number += graph->edges[edge].offset;
        id = target_of(graph, edge);
    }
    return true_conditions == 0;
}

/* Fills `keyed` with the paths that ran: the outcome as bit 32 of the key, and the number below it. */
static bool find_paths(struct evaluator *e, const struct graph *graph) {
    const struct pk_cov_counts *counts = e->d->counts;
    uint32_t n = graph->decision->n_conditions;
    uint64_t n_bits = graph->nodes[n].n_paths, first_bit = graph->decision->bitmap_index - n_bits;
    if (e->has_old_numbering) {
        if (n > MAX_OLD_CONDITIONS) return fail_damaged(e);
        n_bits = UINT64_C(1) << n;
        first_bit = UINT64_C(8) * graph->decision->bitmap_index;
    } else if (graph->decision->bitmap_index < n_bits) {
        return fail_damaged(e);
    }
    e->keyed.count = 0;
    if (!counts->counters) return true;
    if (first_bit + n_bits > UINT64_C(8) * counts->bitmap_size) {
        e->d->problem = PK_COV_OTHER_COUNTERS;
        return true;
    }
    for (uint64_t i = 0; i < n_bits; i++) {
        uint64_t bit = first_bit + i, number = i;
        if (!(counts->bitmap[bit / 8] >> bit % 8 & 1)) continue;
        if (e->has_old_numbering && !renumber(graph, i, &number)) continue;
        if ((e->keyed.count + 1) * n > MAX_VECTOR_BYTES)
            return pk_fail(
                e->err, PK_ERR_LIMIT,
                "an MC/DC decision's conditions times its test vectors pass %s, which is the limit",
                pk_grouped(MAX_VECTOR_BYTES).text);
        struct pk_keyed path = {(uint64_t)trace_path(graph, number, NULL) << 32 | number, 0};
        if (!pk_vec_push(&e->keyed, path)) return pk_fail_nomem(e->err);
    }
    return pk_sort_keyed(e->keyed.items, e->keyed.count) || pk_fail_nomem(e->err);
}

/* ---- Covering conditions ---- */

/* The one condition that is true in one vector and false in the other, or `n` if there are several. */
static uint32_t only_difference(const uint8_t *a, const uint8_t *b, uint32_t n) {
    uint32_t found = n;
    for (uint32_t i = 0; i < n; i++) {
        if ((a[i] ^ b[i]) != (PK_COV_TRUE ^ PK_COV_FALSE)) continue;
        if (found != n) return n;
        found = i;
    }
    return found;
}

static void find_pairs(const struct pk_cov_decision *decision, struct pk_cov_condition *conditions) {
    size_t n = decision->n_conditions, n_covered = 0;
    for (uint32_t t = decision->n_false_vectors; t < decision->n_vectors && n_covered < n; t++) {
        for (uint32_t f = 0; f < decision->n_false_vectors; f++) {
            uint32_t i = only_difference(decision->vectors + t * n, decision->vectors + f * n, (uint32_t)n);
            if (i == n || conditions[i].pair[0]) continue;
            conditions[i].pair[0] = f + 1;
            conditions[i].pair[1] = t + 1;
            n_covered++;
        }
    }
}

/* As llvm-cov lists them: the one that is evaluated first, and then the others in the mapping's order. */
static bool list_conditions(struct evaluator *e, struct graph *graph, struct pk_cov_condition *conditions) {
    uint32_t n = graph->decision->n_conditions;
    for (uint32_t id = 0; id < n; id++) {
        uint64_t order = id ? 1 + (uint64_t)(graph->nodes[id].condition - e->d->mcdc_entries.items) : 0;
        e->keyed.items[id] = (struct pk_keyed){order, id};
    }
    if (!pk_sort_keyed(e->keyed.items, n)) return pk_fail_nomem(e->err);
    for (uint32_t i = 0; i < n; i++) {
        struct node *node = &graph->nodes[e->keyed.items[i].value];
        node->position = i;
        conditions[i] = (struct pk_cov_condition){.line = node->condition->span.line,
                                                  .column = node->condition->span.column,
                                                  .is_folded = node->condition->is_folded};
    }
    return true;
}

static bool evaluate_graph(struct evaluator *e, struct graph *graph, struct pk_arena *arena,
                           struct pk_cov_decision *decision) {
    uint32_t n = graph->decision->n_conditions;
    struct pk_cov_condition *conditions = pk_arena_array(arena, struct pk_cov_condition, n);
    if (!conditions) return pk_fail_nomem(e->err);
    if (!number_paths(e, graph)) return false;
    if (!list_conditions(e, graph, conditions)) return false;
    if (!find_paths(e, graph)) return false;
    uint8_t *vectors = pk_arena_alloc(arena, e->keyed.count, n);
    if (!vectors) return pk_fail_nomem(e->err);
    memset(vectors, PK_COV_NOT_EVALUATED, e->keyed.count * n);
    *decision = (struct pk_cov_decision){.span = graph->decision->span,
                                         .part = graph->decision->part,
                                         .n_conditions = n,
                                         .n_vectors = (uint32_t)e->keyed.count,
                                         .conditions = conditions,
                                         .vectors = vectors};
    for (size_t i = 0; i < e->keyed.count; i++)
        decision->n_false_vectors += !trace_path(graph, (uint32_t)e->keyed.items[i].key, vectors + i * n);
    find_pairs(decision, conditions);
    return true;
}

static int compare_graphs(const void *left, const void *right) {
    const struct graph *a = left, *b = right;
    return PK_ORDER(a->last_entry, b->last_entry);
}

static bool evaluate_all(struct evaluator *e, struct pk_arena *arena, struct pk_cov_decision **decisions) {
    for (uint32_t part = 0; part < e->d->parts.count; part++)
        if (!e->d->links.items[part].site && !walk_part(e, part)) return false;
    if (e->complete.count == 0) return true;
    qsort(e->complete.items, e->complete.count, sizeof *e->complete.items, compare_graphs);
    *decisions = pk_arena_array(arena, struct pk_cov_decision, e->complete.count);
    if (!*decisions) return pk_fail_nomem(e->err);
    for (size_t i = 0; i < e->complete.count; i++)
        if (!evaluate_graph(e, &e->complete.items[i], arena, &(*decisions)[i])) return false;
    return true;
}

bool pk_cov_evaluate_decisions(struct pk_cov_decoder *d, struct pk_arena *arena,
                               struct pk_cov_decision **decisions, uint32_t *n_decisions,
                               struct pk_error *err) {
    struct evaluator e = {.d = d, .err = err};
    bool ok = evaluate_all(&e, arena, decisions);
    *n_decisions = (uint32_t)e.complete.count;
    pk_arena_deinit(&e.scratch);
    pk_vec_deinit(&e.open);
    pk_vec_deinit(&e.complete);
    pk_vec_deinit(&e.keyed);
    return ok;
}
