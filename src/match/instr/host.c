#include "match/instr/host.h"

#include "match/pairing.h"

static bool read_operations(struct pk_host *host) {
    const struct pk_program *program = host->build->program;
    for (uint32_t b = PK_FIRST_BLOCK; b < host->n_blocks; b++) {
        const struct pk_block *block = &host->graph.blocks.items[b];
        host->nodes[b].first_operation = (uint32_t)host->operations.count;
        PK_FOR_EACH_INSTRUCTION(address, &program->code, block->first, block->last + 1) {
            if (!pk_vec_push(&host->operations, pk_operation_at(program, address))) return false;
            host->nodes[b].n_operations++;
        }
    }
    return true;
}

static bool add_column(const struct pk_host *host, uint64_t address, struct pk_features *features,
                       struct pk_error *err) {
    struct pk_inline_stack stack;
    if (!pk_dwarf_symbolize(host->build->program->dwarf, address, &stack, err)) return false;
    for (size_t i = 0; i < PK_MIN(stack.depth, 2); i++)
        if (stack.frames[i].column) pk_features_add(features, PK_FEATURE_LAYOUT, stack.frames[i].column);
    return true;
}

static bool describe_block(struct pk_host *host, uint32_t b, bool with_columns, struct pk_error *err) {
    struct pk_node *node = &host->nodes[b];
    struct pk_features *features = &host->pieces.items[b].features;
    for (uint32_t i = 0; i < node->n_operations; i++) {
        const struct pk_operation *operation = &host->operations.items[node->first_operation + i];
        uint64_t token = pk_features_add_operation(features, host->build->program, operation);
        if (!token) continue;
        node->hash += token;
        node->n_tokens++;
        if (with_columns && !add_column(host, operation->address, features, err)) return false;
    }
    return true;
}

uint32_t pk_host_skip_empty(const struct pk_host *host, uint32_t block) {
    enum {
        MAX_STEPS = 8 /* an empty block may lead to itself */
    };
    for (unsigned i = 0; i < MAX_STEPS && block >= PK_FIRST_BLOCK; i++) {
        const struct pk_node *node = &host->nodes[block];
        if (node->n_tokens || node->adjacent[PK_OUT].count != 1) break;
        block = node->adjacent[PK_OUT].items[0];
    }
    return block;
}

static struct pk_block_list *list_of(const struct pk_host *host, uint32_t block, enum pk_way way,
                                     bool skips) {
    return skips ? &host->nodes[block].neighbours[way] : &host->nodes[block].adjacent[way];
}

/* Lists without items are only counted. */
static void add_links(const struct pk_host *host, bool skips) {
    for (size_t i = 0; i < host->graph.arrows.count; i++) {
        struct pk_arrow arrow = host->graph.arrows.items[i];
        if (arrow.kind == PK_ARROW_POSSIBLE) continue;
        if (skips && pk_host_skip_empty(host, arrow.from) != arrow.from) continue;
        if (skips) arrow.to = pk_host_skip_empty(host, arrow.to);
        struct pk_block_list *out = list_of(host, arrow.from, PK_OUT, skips),
                             *in = list_of(host, arrow.to, PK_IN, skips);
        if (out->items) out->items[out->count] = arrow.to;
        if (in->items) in->items[in->count] = arrow.from;
        out->count++;
        in->count++;
    }
}

static bool link_blocks(struct pk_host *host, bool skips) {
    add_links(host, skips);
    for (uint32_t b = 0; b < host->n_blocks; b++) {
        for (enum pk_way way = PK_OUT; way <= PK_IN; way++) {
            struct pk_block_list *list = list_of(host, b, way, skips);
            *list = (struct pk_block_list){pk_arena_array(&host->arena, uint32_t, list->count), 0};
            if (!list->items) return false;
        }
    }
    add_links(host, skips);
    return true;
}

static bool read_graph(struct pk_host *host) {
    const struct pk_program *program = host->build->program;
    struct pk_keyed part = {0, (uint64_t)(host->function->host - program->parts)};
    if (!pk_graph_build(&host->graph, program, &part, 1)) return false;
    host->n_blocks = (uint32_t)host->graph.blocks.count;
    host->nodes = pk_arena_array(&host->arena, struct pk_node, host->n_blocks);
    host->pieces =
        (struct pk_pieces){pk_arena_array(&host->arena, struct pk_piece, host->n_blocks), host->n_blocks};
    if (!host->nodes || !host->pieces.items) return false;
    for (uint32_t b = 0; b < host->n_blocks; b++)
        host->pieces.items[b] = (struct pk_piece){.position = b, .partner = PK_NO_ID};
    if (!read_operations(host)) return false;
    if (!link_blocks(host, false)) return false;
    return pk_host_find_mentions(host);
}

bool pk_host_read(struct pk_host *host, const struct pk_counted_build *build,
                  const struct pk_counted *function, bool with_columns, struct pk_error *err) {
    host->build = build;
    host->function = function;
    if (!read_graph(host)) return pk_fail_nomem(err);
    for (uint32_t b = PK_FIRST_BLOCK; b < host->n_blocks; b++)
        if (!describe_block(host, b, with_columns, err)) return false;
    return link_blocks(host, true) || pk_fail_nomem(err);
}

void pk_host_deinit(struct pk_host *host) {
    pk_graph_deinit(&host->graph);
    pk_vec_deinit(&host->operations);
    pk_vec_deinit(&host->mentions);
    pk_vec_deinit(&host->value_sites);
    pk_arena_deinit(&host->arena);
}
