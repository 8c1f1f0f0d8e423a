/* A breadth-first search finds one way. Any other way must avoid one of its edges, so it is the only one if
 * taking out each of them in turn leaves none. */
#include "gen/tail_calls.h"

#define NO_EDGE SIZE_MAX

/* The key of an edge is where it starts: the number of the function that makes a tail call, or CALL_MARK |
 * the short address of a call. The value is the branch's short address << 32 | the function that it leads to.
 */
#define CALL_MARK ((uint64_t)1 << 32)

struct visit {
    size_t edge, previous; /* `previous` is a visit */
    uint64_t n_tail_calls;
};

struct pk_tail_calls {
    const struct pk_program *program;
    uint64_t max_frames;
    PK_VEC(struct pk_keyed) edges;
    bool *is_tail_called;  /* by function */
    uint64_t *last_search; /* by function: the search that has reached it */
    uint64_t n_searches;
    PK_VEC(struct visit) visits;
    struct pk_map answers; /* from a call and a function to a place in `ways`, plus one */
    pk_stack ways;         /* each is its length, then its edges, innermost first */
};

static uint32_t target_of(const struct pk_tail_calls *calls, size_t edge) {
    return (uint32_t)calls->edges.items[edge].value;
}

static bool learn_branch(struct pk_tail_calls *calls, struct pk_map *seen, const struct pk_counted *branch) {
    const struct pk_program *program = calls->program;
    enum pk_flow flow = pk_code_flow(&program->code, branch->from);
    bool is_call = pk_flow_is_call(flow);
    if (!is_call && flow != PK_FLOW_JUMP && flow != PK_FLOW_INDIRECT_JUMP) return true;
    uint32_t from = pk_program_function_at(program, branch->from),
             to = pk_program_function_at(program, branch->to);
    if (from == PK_NO_ID || to == PK_NO_ID || (!is_call && from == to)) return true;

    uint64_t site = pk_short_address(&program->code, branch->from), value = site << 32 | to;
    if (pk_map_get(seen, value)) return true;
    calls->is_tail_called[to] |= !is_call;
    if (!pk_map_put(seen, value, 1)) return false;
    return pk_vec_push(&calls->edges, (struct pk_keyed){is_call ? CALL_MARK | site : from, value});
}

struct pk_tail_calls *pk_tail_calls_open(const struct pk_program *program, const struct pk_counts *counts,
                                         uint64_t max_frames) {
    struct pk_tail_calls *calls = calloc(1, sizeof *calls);
    if (!calls) return NULL;
    calls->program = program;
    calls->max_frames = max_frames;
    calls->is_tail_called = calloc(program->n_functions + 1, sizeof *calls->is_tail_called);
    calls->last_search = calloc(program->n_functions + 1, sizeof *calls->last_search);
    bool ok = calls->is_tail_called && calls->last_search;
    struct pk_map seen = {0};
    for (size_t i = 0; ok && i < counts->branches.count; i++)
        ok = learn_branch(calls, &seen, &counts->branches.items[i]);
    pk_map_deinit(&seen);
    if (ok) ok = pk_sort_keyed(calls->edges.items, calls->edges.count);
    if (ok) ok = pk_vec_reserve(&calls->visits, program->n_functions + 1);
    if (ok) return calls;
    pk_tail_calls_close(calls);
    return NULL;
}

void pk_tail_calls_close(struct pk_tail_calls *calls) {
    if (!calls) return;
    pk_vec_deinit(&calls->edges);
    free(calls->is_tail_called);
    free(calls->last_search);
    pk_vec_deinit(&calls->visits);
    pk_map_deinit(&calls->answers);
    pk_vec_deinit(&calls->ways);
    free(calls);
}

/* Whether `goal` can be reached from the call without the edge `avoided`. If so, the last visit is to it. */
static bool search(struct pk_tail_calls *calls, uint64_t call_key, uint32_t goal, size_t avoided) {
    const struct pk_keyed *edges = calls->edges.items;
    struct visit *visits = calls->visits.items;
    calls->n_searches++;
    visits[0] = (struct visit){.edge = NO_EDGE};
    calls->visits.count = 1;
    for (size_t at = 0; at < calls->visits.count; at++) {
        uint64_t key = at == 0 ? call_key : target_of(calls, visits[at].edge);
        uint64_t n_tail_calls = at == 0 ? 0 : visits[at].n_tail_calls + 1;
        if (n_tail_calls > calls->max_frames) break;
        for (size_t edge = pk_keyed_seek(edges, calls->edges.count, key);
             edge < calls->edges.count && edges[edge].key == key; edge++) {
            uint32_t target = target_of(calls, edge);
            if (edge == avoided || calls->last_search[target] == calls->n_searches) continue;
            calls->last_search[target] = calls->n_searches;
            visits[calls->visits.count++] = (struct visit){edge, at, n_tail_calls};
            if (target == goal) return true;
        }
    }
    return false;
}

/* Appends the way to `ways`: an empty one unless there is exactly one, and it has a tail call. */
static bool find_only_way(struct pk_tail_calls *calls, uint64_t call_key, uint32_t goal) {
    pk_stack *ways = &calls->ways;
    size_t start = ways->count;
    if (!pk_vec_push(ways, 0)) return false;
    if (!search(calls, call_key, goal, NO_EDGE)) return true;
    for (size_t at = calls->visits.count - 1; at != 0; at = calls->visits.items[at].previous)
        if (!pk_vec_push(ways, calls->visits.items[at].edge)) return false;

    size_t n_tail_calls = ways->count - start - 2;
    for (size_t i = start + 1; n_tail_calls && i < ways->count; i++)
        if (search(calls, call_key, goal, ways->items[i])) n_tail_calls = 0;
    ways->items[start] = n_tail_calls;
    ways->count = start + 1 + n_tail_calls;
    return true;
}

bool pk_tail_calls_between(struct pk_tail_calls *calls, uint64_t call, uint64_t address, pk_stack *stack) {
    const struct pk_code *code = &calls->program->code;
    uint32_t goal = pk_program_function_at(calls->program, address);
    if (goal == PK_NO_ID || !calls->is_tail_called[goal] || !pk_code_is_instruction(code, call)) return true;
    uint64_t site = pk_short_address(code, call), question = site << 32 | goal;
    size_t answer = pk_map_get(&calls->answers, question);
    if (!answer) {
        answer = calls->ways.count + 1;
        if (!find_only_way(calls, CALL_MARK | site, goal)) return false;
        if (!pk_map_put(&calls->answers, question, answer)) return false;
    }
    const uint64_t *way = &calls->ways.items[answer - 1];
    for (size_t i = way[0]; i > 0; i--)
        if (!pk_vec_push(stack, code->base + (calls->edges.items[way[i]].value >> 32))) return false;
    return true;
}
