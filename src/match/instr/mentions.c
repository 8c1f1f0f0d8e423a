/* Finds where a function's counters are counted. From each store to a counter, the stored value is followed
 * backwards through registers and the stack. If it is made of the counter's old value and constants alone,
 * the instructions that add those constants are what counts. */
#include "match/instr/host.h"
#include "match/pairing.h"

enum {
    MAX_TRACED_BLOCKS = 400, /* for one store */
    MAX_STEP = 64,
};

/* The value that a place has before an operation of a block, or at its end. */
struct lead {
    uint32_t block, end, place;
};

struct tracer {
    struct pk_host *host;
    uint32_t counter;
    PK_VEC(struct lead) leads;
    struct pk_map seen;    /* places at the ends of blocks, and operations, for the current store */
    struct pk_map counted; /* operations that are listed as mentions of a counter */
    bool *is_loose;
    bool is_out_of_memory;
};

static void mention(struct tracer *t, uint32_t block, uint32_t counter, uint32_t step) {
    t->is_out_of_memory |= !pk_vec_push(&t->host->mentions, (struct pk_mention){block, counter, step});
}

static bool is_first_visit(struct tracer *t, struct pk_map *map, uint64_t key) {
    if (pk_map_get(map, key)) return false;
    t->is_out_of_memory |= !pk_map_put(map, key, 1);
    return !t->is_out_of_memory;
}

static void add_lead(struct tracer *t, struct lead lead) {
    t->is_out_of_memory |= !pk_vec_push(&t->leads, lead);
}

/* These return false if the value is not plain. */
static bool follow_sum(struct tracer *t, uint32_t block, uint32_t at) {
    uint32_t index = t->host->nodes[block].first_operation + at;
    struct pk_operation *op = &t->host->operations.items[index];
    if (!op->is_sum || op->constant < 0 || op->constant > MAX_STEP) return false;
    if (!is_first_visit(t, &t->seen, index)) return true;
    for (unsigned i = 0; i < 2; i++) {
        bool is_own_value =
            op->global == t->host->function->counters + (uint64_t)t->counter * PK_COUNTER_BYTES;
        if (op->from[i] == PK_ELSEWHERE || (op->from[i] == PK_GLOBAL && !is_own_value)) return false;
        if (op->from[i] > PK_ELSEWHERE) add_lead(t, (struct lead){block, at, op->from[i]});
    }
    op->opcode = op->operands = 0;
    if (op->constant && is_first_visit(t, &t->counted, (uint64_t)t->counter << 32 | index))
        mention(t, block, t->counter, (uint32_t)op->constant);
    return true;
}

static bool follow_lead(struct tracer *t, struct lead lead) {
    const struct pk_node *node = &t->host->nodes[lead.block];
    for (uint32_t at = lead.end; at-- > 0;)
        if (t->host->operations.items[node->first_operation + at].to == lead.place)
            return follow_sum(t, lead.block, at);
    if (lead.block == PK_BLOCK_OUTSIDE || t->seen.count > MAX_TRACED_BLOCKS) return false;
    for (uint32_t i = 0; i < node->adjacent[PK_IN].count; i++) {
        uint32_t before = node->adjacent[PK_IN].items[i];
        if (is_first_visit(t, &t->seen, (uint64_t)lead.place << 32 | before))
            add_lead(t, (struct lead){before, t->host->nodes[before].n_operations, lead.place});
    }
    return true;
}

static bool trace_store(struct tracer *t, uint32_t block, uint32_t at) {
    t->leads.count = 0;
    pk_map_clear(&t->seen);
    bool is_plain = follow_sum(t, block, at);
    while (is_plain && t->leads.count) is_plain = follow_lead(t, t->leads.items[--t->leads.count]);
    return is_plain;
}

static void look_at(struct tracer *t, uint32_t block, uint32_t at) {
    struct pk_host *host = t->host;
    struct pk_operation *op = &host->operations.items[host->nodes[block].first_operation + at];
    if (op->global - host->build->map.counters_address >= host->build->map.counters_bytes) return;
    op->opcode = op->operands = 0; // counters come and go with the compiler's choice of edges
    uint64_t first = (op->global - host->function->counters) / PK_COUNTER_BYTES;
    if (first >= host->function->n_counters || (op->global_size && op->to != PK_GLOBAL)) return;
    t->counter = (uint32_t)first;
    bool is_plain = op->global_size == PK_COUNTER_BYTES && trace_store(t, block, at);
    if (is_plain && op->constant) return;
    // A vector instruction stores several.
    uint64_t end = PK_MIN(first + PK_MAX(op->global_size / PK_COUNTER_BYTES, 1), host->function->n_counters);
    for (uint32_t counter = t->counter; counter < end; counter++) {
        mention(t, block, counter, 0);
        t->is_loose[counter] |= !is_plain;
    }
}

static int by_block(const void *left, const void *right) {
    const struct pk_mention *a = left, *b = right;
    if (a->block != b->block) return PK_ORDER(a->block, b->block);
    if (!a->step != !b->step) return a->step ? 1 : -1;
    return a->counter != b->counter ? PK_ORDER(a->counter, b->counter) : PK_ORDER(a->step, b->step);
}

/* Leaves one mention of a kind for each block and counter, and no steps of loose counters. */
static void tidy_mentions(struct pk_host *host, const bool *is_loose) {
    struct pk_mention *mentions = host->mentions.items;
    size_t n_kept = 0;
    if (mentions) qsort(mentions, host->mentions.count, sizeof *mentions, by_block);
    for (size_t i = 0; mentions && i < host->mentions.count; i++) {
        struct pk_mention next = mentions[i], *last = n_kept ? &mentions[n_kept - 1] : NULL;
        if (next.step && is_loose[next.counter]) next.step = 0;
        host->is_plain[next.counter] |= next.step != 0;
        if (last && last->block == next.block && last->counter == next.counter && !last->step == !next.step)
            last->step += next.step;
        else
            mentions[n_kept++] = next;
    }
    host->mentions.count = n_kept;
    if (mentions) qsort(mentions, n_kept, sizeof *mentions, by_block);
}

/* The runtime is called with the function's record and the number of the site, counted through all kinds. */
static bool find_value_sites(struct pk_host *host, uint32_t block) {
    const uint64_t hooks[] = {pk_name_stem(PK_STR("__llvm_profile_instrument_target")),
                              pk_name_stem(PK_STR("__llvm_profile_instrument_memop"))};
    const struct pk_node *node = &host->nodes[block];
    uint64_t record = 0;
    int64_t index = -1;
    for (uint32_t i = 0; i < node->n_operations; i++) {
        struct pk_operation *op = &host->operations.items[node->first_operation + i];
        if (op->to == PK_SECOND_ARGUMENT) record = op->global;
        if (op->to == PK_THIRD_ARGUMENT)
            index = op->is_sum && !op->from[0] && !op->from[1] ? op->constant : -1;
        if (op->instruction.flow != PK_FLOW_CALL) continue;
        uint64_t callee = pk_operation_callee(host->build->program, op);
        bool is_site =
            (callee == hooks[0] || callee == hooks[1]) && (!record || record == host->function->record);
        for (enum pk_value_kind kind = 0; is_site && index >= 0 && kind < PK_VALUE_KINDS; kind++) {
            if (index < host->function->n_sites[kind] &&
                !pk_vec_push(&host->value_sites, (struct pk_value_site){block, (uint32_t)index, kind}))
                return false;
            index -= host->function->n_sites[kind];
        }
        index = -1;
    }
    return true;
}

bool pk_host_find_mentions(struct pk_host *host) {
    struct tracer t = {.host = host,
                       .is_loose = pk_arena_array(&host->arena, bool, host->function->n_counters)};
    host->is_plain = pk_arena_array(&host->arena, bool, host->function->n_counters);
    if (!t.is_loose || !host->is_plain) return false;
    for (uint32_t block = PK_FIRST_BLOCK; !t.is_out_of_memory && block < host->n_blocks; block++) {
        for (uint32_t at = 0; at < host->nodes[block].n_operations; at++) look_at(&t, block, at);
        t.is_out_of_memory |= !find_value_sites(host, block);
    }
    tidy_mentions(host, t.is_loose);
    pk_vec_deinit(&t.leads);
    pk_map_deinit(&t.seen);
    pk_map_deinit(&t.counted);
    return !t.is_out_of_memory;
}
