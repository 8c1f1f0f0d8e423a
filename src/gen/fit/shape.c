#include "gen/fit/shape.h"

/* The largest count of the addresses in [start, end). */
static uint64_t count_between(const pk_spans *spans, uint64_t start, uint64_t end) {
    uint64_t count = 0;
    for (size_t i = pk_spans_seek(spans, start); i < spans->count && spans->items[i].start < end; i++)
        count = PK_MAX(count, spans->items[i].count);
    return count;
}

static bool add_edge(struct pk_shape *shape, uint64_t from, uint64_t to) {
    return pk_vec_push(&shape->edges, (struct pk_keyed){from, to});
}

/* The graph lets any jump table lead anywhere, which would hide what dominates its cases. So those edges are
 * taken from the recording. */
static bool add_recorded_jumps(struct pk_shape *shape, const pk_counted_list *branches, uint32_t from,
                               bool *is_target) {
    const struct pk_graph *graph = &shape->graph;
    uint64_t address = graph->blocks.items[from].last;
    size_t low = 0, high = branches->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (branches->items[middle].from < address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < branches->count && branches->items[low].from == address; low++) {
        uint64_t to = pk_map_get(&graph->block_by_first, branches->items[low].to);
        if (to < PK_FIRST_BLOCK || to >= graph->blocks.count) continue;
        is_target[to] = true;
        if (!add_edge(shape, from, to)) return false;
    }
    return true;
}

static bool list_edges(struct pk_shape *shape, const pk_counted_list *branches, bool *is_target) {
    const struct pk_graph *graph = &shape->graph;
    for (size_t i = 0; i < graph->arrows.count; i++) {
        const struct pk_arrow *arrow = &graph->arrows.items[i];
        if (arrow->kind == PK_ARROW_POSSIBLE || arrow->from == PK_BLOCK_SWITCH) continue;
        if (arrow->to == PK_BLOCK_SWITCH && !add_recorded_jumps(shape, branches, arrow->from, is_target))
            return false;
        if (arrow->to >= PK_FIRST_BLOCK && !add_edge(shape, arrow->from, arrow->to)) return false;
    }
    // Landing pads, and cases whose jump no sample saw.
    for (uint32_t i = PK_FIRST_BLOCK; i < graph->blocks.count; i++) {
        const struct pk_block *block = &graph->blocks.items[i];
        bool is_orphan = block->count && !block->has_predecessor && !is_target[i];
        if (is_orphan && !add_edge(shape, PK_BLOCK_OUTSIDE, i)) return false;
    }
    return true;
}

static bool nest_blocks(struct pk_shape *shape, const pk_counted_list *branches) {
    uint32_t n_blocks = (uint32_t)shape->graph.blocks.count;
    free(shape->nesting);
    shape->nesting = calloc(n_blocks, sizeof *shape->nesting);
    bool *is_target = calloc(n_blocks, sizeof *is_target);
    bool ok = shape->nesting && is_target && list_edges(shape, branches, is_target);
    free(is_target);
    return ok && pk_nest_blocks(shape->nesting, n_blocks, shape->edges.items, shape->edges.count);
}

static bool order_blocks(struct pk_shape *shape) {
    free(shape->by_rank);
    shape->n_ranked = shape->nesting[0].end_of_ranks - 1;
    shape->by_rank = calloc(shape->n_ranked, sizeof *shape->by_rank);
    for (uint32_t i = 0; shape->by_rank && i < shape->graph.blocks.count; i++)
        if (shape->nesting[i].rank) shape->by_rank[shape->nesting[i].rank - 1] = i;
    return shape->by_rank != NULL;
}

static bool goes_forward(const struct pk_shape *shape, struct pk_keyed edge) {
    return shape->nesting[edge.key].rank < shape->nesting[edge.value].rank;
}

/* The way to a long loop is seldom sampled, but it ran. With a count of 0 there, gcc moves the loop to its
 * cold section, and LLVM has to make up a flow. So the blocks that can lead to counted ones get a count of 1,
 * until they meet one that was seen. */
static bool count_unseen_ways(struct pk_shape *shape) {
    struct pk_block *blocks = shape->graph.blocks.items;
    const struct pk_keyed *edges = shape->edges.items;
    bool *has_seen_way = calloc(shape->graph.blocks.count, sizeof *has_seen_way);
    if (!has_seen_way) return false;
    for (size_t i = 0; i < shape->edges.count; i++)
        has_seen_way[edges[i].value] |= blocks[edges[i].key].count && goes_forward(shape, edges[i]);
    for (uint32_t position = shape->n_ranked; position-- > 1;) {
        uint32_t from = shape->by_rank[position];
        size_t i = pk_keyed_seek(edges, shape->edges.count, from);
        for (; blocks[from].count == 0 && i < shape->edges.count && edges[i].key == from; i++)
            if (blocks[edges[i].value].count && !has_seen_way[edges[i].value] &&
                goes_forward(shape, edges[i]))
                blocks[from].count = 1;
    }
    free(has_seen_way);
    return true;
}

static bool is_rust_file(struct pk_str path) {
    struct pk_str stem, suffix;
    return pk_str_cut_last(path, '.', &stem, &suffix) && pk_str_equal(suffix, PK_STR("rs"));
}

static bool add_pieces(struct pk_shape *shape, struct pk_build *build, uint32_t number) {
    struct pk_program *program = build->program;
    const struct pk_block *block = &shape->graph.blocks.items[number];
    for (uint64_t address = block->first; address <= block->last;) {
        struct pk_piece piece = {.block = number, .rank = shape->nesting[number].rank};
        struct pk_inline_stack stack;
        if (!pk_program_frame_at(program, address, &piece.frame, build->err)) return false;
        if (!pk_dwarf_symbolize(program->dwarf, address, &stack, build->err)) return false;
        uint64_t end = PK_MIN(PK_MAX(stack.end, address + 1), block->last + 1);
        if (piece.frame != PK_NO_ID && stack.depth && stack.frames[0].line) {
            shape->is_rust |= is_rust_file(stack.frames[0].file);
            piece.column = stack.frames[0].column;
            piece.source_line = pk_source_line_key(&stack.frames[0]);
            piece.count = PK_MAX(count_between(&build->spans, address, end), PK_MIN(block->count, 1));
            piece.is_branch =
                end > block->last && pk_code_flow(&program->code, block->last) == PK_FLOW_BRANCH;
            if (!pk_vec_push(&shape->pieces, piece)) return pk_fail_nomem(build->err);
        }
        address = pk_code_seek(&program->code, end, block->last + 1);
    }
    return true;
}

bool pk_shape_build(struct pk_shape *shape, struct pk_build *build, const struct pk_keyed *parts,
                    size_t n_parts) {
    struct pk_graph *graph = &shape->graph;
    shape->edges.count = shape->pieces.count = 0;
    shape->is_rust = false;
    if (!pk_graph_build(graph, build->program, parts, n_parts)) return pk_fail_nomem(build->err);
    for (size_t i = PK_FIRST_BLOCK; i < graph->blocks.count; i++) {
        struct pk_block *block = &graph->blocks.items[i];
        block->count = count_between(&build->spans, block->first, block->last + 1);
    }
    if (!nest_blocks(shape, &build->gen->counts.branches)) return pk_fail_nomem(build->err);
    if (!order_blocks(shape) || !count_unseen_ways(shape)) return pk_fail_nomem(build->err);
    for (uint32_t i = PK_FIRST_BLOCK; i < graph->blocks.count; i++)
        if (shape->nesting[i].rank && !add_pieces(shape, build, i)) return false;
    return true;
}

void pk_shape_deinit(struct pk_shape *shape) {
    pk_graph_deinit(&shape->graph);
    pk_vec_deinit(&shape->edges);
    free(shape->nesting);
    free(shape->by_rank);
    pk_vec_deinit(&shape->pieces);
}
