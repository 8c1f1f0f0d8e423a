/* A sample says where time went, not how often code ran. A block's samples over its number of instructions
 * are a first guess, which slow instructions and chance both spoil. Its neighbours in the control-flow graph
 * correct it. The counts mean something only in proportion to each other. */
#include "gen/estimate/estimate.h"

#include "base/num.h"
#include "gen/estimate/balance.h"

enum {
    RUNS_PER_SAMPLE = 256, // for a block of one instruction; large, so that long blocks do not round to 0
};

struct estimator {
    pk_gen *gen;
    struct pk_graph graph;
    pk_counted_list calls;
    /* From a function's address to how often its own samples say that it was entered. */
    struct pk_map entries;
    struct pk_error *err;
};

static void guess_counts(struct estimator *e) {
    for (size_t i = PK_FIRST_BLOCK; i < e->graph.blocks.count; i++) {
        struct pk_block *block = &e->graph.blocks.items[i];
        uint64_t n_samples = 0;
        PK_FOR_EACH_INSTRUCTION(address, &e->gen->program->code, block->first, block->last + 1) {
            n_samples += pk_map_get(&e->gen->hits, address);
        }
        block->count = (n_samples * RUNS_PER_SAMPLE + block->n_instructions - 1) / block->n_instructions;
    }
}

static bool add_count(struct estimator *e, pk_counted_list *list, uint64_t from, uint64_t to,
                      uint64_t count) {
    return pk_counts_add(&e->gen->counts, list, (struct pk_counted){from, to, count, 0}, e->err);
}

static bool note_call(struct estimator *e, uint64_t address, uint64_t count) {
    uint64_t target = pk_instruction_at(&e->gen->program->code, address).target;
    return pk_vec_push(&e->calls, (struct pk_counted){address, target, count, 0}) || pk_fail_nomem(e->err);
}

static bool keep_block(struct estimator *e, const struct pk_block *block) {
    const struct pk_code *code = &e->gen->program->code;
    PK_FOR_EACH_INSTRUCTION(address, code, block->first, block->last + 1) {
        if (pk_code_flow(code, address) == PK_FLOW_CALL && !note_call(e, address, block->count)) return false;
    }
    return add_count(e, &e->gen->counts.ranges, block->first, block->last, block->count);
}

static bool keep_arrow(struct estimator *e, const struct pk_arrow *arrow) {
    uint64_t from = e->graph.blocks.items[arrow->from].last, to = e->graph.blocks.items[arrow->to].first;
    if (arrow->kind == PK_ARROW_ENTRY)
        return pk_map_put(&e->entries, to, arrow->count) || pk_fail_nomem(e->err);
    if (arrow->kind != PK_ARROW_TAKEN) return true;
    if (arrow->to == PK_BLOCK_OUTSIDE) return note_call(e, from, arrow->count); // a tail call
    return add_count(e, &e->gen->counts.branches, from, to, arrow->count);
}

static bool estimate_function(struct estimator *e, const struct pk_keyed *parts, size_t n_parts) {
    struct pk_graph *graph = &e->graph;
    if (!pk_gen_may_go_on(e->gen, e->err)) return false;
    if (!pk_graph_build(graph, e->gen->program, parts, n_parts)) return pk_fail_nomem(e->err);
    guess_counts(e);
    bool is_balanced;
    if (!pk_graph_balance(graph, &is_balanced)) return pk_fail_nomem(e->err);
    if (!is_balanced)
        pk_warn(e->gen->warner, PK_ERR_LIMIT,
                "%s: its %s blocks are too tangled to make their counts consistent; branch stacks need no "
                "estimate",
                pk_excerpt(pk_program_name(e->gen->program, (uint32_t)parts->key)).text,
                pk_grouped(graph->blocks.count - PK_FIRST_BLOCK).text);
    for (size_t i = PK_FIRST_BLOCK; i < graph->blocks.count; i++)
        if (graph->blocks.items[i].count && !keep_block(e, &graph->blocks.items[i])) return false;
    for (size_t i = 0; i < graph->arrows.count; i++)
        if (graph->arrows.items[i].count && !keep_arrow(e, &graph->arrows.items[i])) return false;
    return true;
}

static bool estimate_functions(struct estimator *e) {
    const struct pk_program *program = e->gen->program;
    const struct pk_map *hits = &e->gen->hits;
    bool *is_sampled = calloc(program->n_functions + 1, sizeof *is_sampled);
    PK_VEC(struct pk_keyed) parts = {0};
    bool ok = is_sampled != NULL;
    for (size_t i = 0; ok && i < hits->capacity; i++) {
        uint32_t function =
            hits->slots[i].value ? pk_program_function_at(program, hits->slots[i].key) : PK_NO_ID;
        if (function != PK_NO_ID) is_sampled[function] = true;
    }
    for (size_t i = 0; ok && i < program->n_parts; i++)
        if (is_sampled[program->parts[i].function])
            ok = pk_vec_push(&parts, (struct pk_keyed){program->parts[i].function, i});
    if (ok) ok = pk_sort_keyed(parts.items, parts.count);
    if (!ok) (void)pk_fail_nomem(e->err);

    for (size_t first = 0, end = 0; ok && first < parts.count; first = end) {
        while (end < parts.count && parts.items[end].key == parts.items[first].key) end++;
        ok = estimate_function(e, parts.items + first, end - first);
    }
    pk_vec_deinit(&parts);
    free(is_sampled);
    return ok;
}

static int compare_targets(const void *left, const void *right) {
    const struct pk_counted *a = left, *b = right;
    return a->to != b->to ? PK_ORDER(a->to, b->to) : PK_ORDER(a->from, b->from);
}

/* A compiler scales a function's blocks by its head count, which is the sum of the calls to it. So the calls
 * are made to fit the function: shrunk if they are too many, and otherwise joined by calls from nowhere
 * known. */
static bool keep_calls_to(struct estimator *e, const struct pk_counted *calls, size_t n_calls,
                          uint64_t target, uint64_t n_entries) {
    pk_counted_list *branches = &e->gen->counts.branches;
    uint64_t total = 0, n_left = n_entries;
    for (size_t i = 0; i < n_calls; i++) total += calls[i].count;
    double share = total > n_entries ? (double)n_entries / (double)total : 1;
    for (size_t i = 0; i < n_calls; i++) {
        uint64_t count = PK_MIN((uint64_t)((double)calls[i].count * share), n_left);
        n_left -= count;
        if (!add_count(e, branches, calls[i].from, target, count)) return false;
    }
    return add_count(e, branches, PK_OUTSIDE_CODE, target, n_left);
}

static bool keep_calls(struct estimator *e) {
    // A call of count 0 makes sure that the loop below visits each function that was entered.
    for (size_t i = 0; i < e->entries.capacity; i++) {
        if (!e->entries.slots[i].value) continue;
        struct pk_counted call = {.from = PK_OUTSIDE_CODE, .to = e->entries.slots[i].key};
        if (!pk_vec_push(&e->calls, call)) return pk_fail_nomem(e->err);
    }
    const struct pk_counted *calls = e->calls.items;
    if (e->calls.count) qsort(e->calls.items, e->calls.count, sizeof *calls, compare_targets);
    for (size_t first = 0, end = 0; first < e->calls.count; first = end) {
        uint64_t target = calls[first].to;
        while (end < e->calls.count && calls[end].to == target) end++;
        if (!keep_calls_to(e, calls + first, end - first, target, pk_map_get(&e->entries, target)))
            return false;
    }
    return true;
}

static bool check_total(const struct pk_map *hits, struct pk_error *err) {
    uint64_t total = 0;
    bool overflowed;
    for (size_t i = 0; i < hits->capacity; i++)
        total = pk_add_saturating(total, hits->slots[i].value, &overflowed);
    return total < PK_COUNTS_MAX_TOTAL / RUNS_PER_SAMPLE || pk_fail_too_many_counts(err);
}

bool pk_gen_estimate(pk_gen *gen, struct pk_error *err) {
    if (gen->counts.ranges.count + gen->counts.branches.count)
        return pk_fail(
            err, PK_ERR_INCOMPATIBLE,
            "some inputs have branch stacks and some have plain samples, whose counts have no common "
            "scale; use the ones with branch stacks");
    struct estimator e = {.gen = gen, .err = err};
    if (!check_total(&gen->hits, err)) return false;
    if (!pk_counts_set_kind(&gen->counts, false, err)) return false;
    bool ok = estimate_functions(&e);
    if (ok) ok = keep_calls(&e);
    pk_graph_deinit(&e.graph);
    pk_vec_deinit(&e.calls);
    pk_map_deinit(&e.entries);
    pk_map_deinit(&gen->hits);
    return ok;
}
