#include "program/flow_graph.h"

/* In `block_by_first` until the block is made, and for good if the address is outside the function. */
#define IS_TARGET UINT64_MAX

struct pk_instruction pk_instruction_at(const struct pk_code *code, uint64_t address) {
    const struct pk_code_section *section = pk_code_section_at(code, address);
    uint64_t offset = address - section->start;
    return pk_decode(code->decoder, section->bytes + offset, section->size - offset, address);
}

static bool is_direct_branch(enum pk_flow flow) {
    return flow == PK_FLOW_BRANCH || flow == PK_FLOW_JUMP;
}

static bool can_fall_through(enum pk_flow flow) {
    return flow == PK_FLOW_NEXT || flow == PK_FLOW_BRANCH || pk_flow_is_call(flow);
}

static bool mark_targets(struct pk_graph *graph, const struct pk_code *code,
                         const struct pk_program_part *part) {
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        if (!is_direct_branch(pk_code_flow(code, address))) continue;
        if (!pk_map_put(&graph->block_by_first, pk_instruction_at(code, address).target, IS_TARGET))
            return false;
    }
    return true;
}

static bool add_blocks(struct pk_graph *graph, const struct pk_code *code,
                       const struct pk_program_part *part) {
    bool is_open = false, is_reached = true;
    PK_FOR_EACH_INSTRUCTION(address, code, part->start, part->end) {
        enum pk_flow flow = pk_code_flow(code, address);
        bool is_target = pk_map_get(&graph->block_by_first, address);
        bool is_padding = !is_reached && !is_target && pk_instruction_at(code, address).is_nop;
        if (is_padding) continue;
        if (is_target || !is_open) {
            if (!pk_vec_push(&graph->blocks, (struct pk_block){.first = address})) return false;
            if (!pk_map_put(&graph->block_by_first, address, graph->blocks.count - 1)) return false;
        }
        struct pk_block *block = &graph->blocks.items[graph->blocks.count - 1];
        block->last = address;
        block->n_instructions++;
        block->has_call |= pk_flow_is_call(flow);
        is_reached = can_fall_through(flow);
        is_open = is_reached && flow != PK_FLOW_BRANCH;
    }
    return true;
}

static uint32_t block_at(const struct pk_graph *graph, uint64_t address) {
    uint64_t number = pk_map_get(&graph->block_by_first, address);
    return number == IS_TARGET ? PK_BLOCK_OUTSIDE : (uint32_t)number;
}

static bool add_arrow(struct pk_graph *graph, uint32_t from, uint32_t to, enum pk_arrow_kind kind) {
    if (kind != PK_ARROW_POSSIBLE && from != to) graph->blocks.items[to].has_predecessor = true;
    return pk_vec_push(&graph->arrows, (struct pk_arrow){from, to, kind, 0});
}

static bool add_ways_out(struct pk_graph *graph, const struct pk_code *code, uint32_t from) {
    const struct pk_block *block = &graph->blocks.items[from];
    struct pk_instruction last = pk_instruction_at(code, block->last);
    if (block->has_call && !add_arrow(graph, from, PK_BLOCK_OUTSIDE, PK_ARROW_POSSIBLE)) return false;
    if (is_direct_branch(last.flow) && !add_arrow(graph, from, block_at(graph, last.target), PK_ARROW_TAKEN))
        return false;
    if (last.flow == PK_FLOW_JUMP) return true;
    uint32_t next = last.flow == PK_FLOW_INDIRECT_JUMP ? PK_BLOCK_SWITCH : PK_BLOCK_OUTSIDE;
    if (can_fall_through(last.flow)) next = block_at(graph, block->last + pk_code_length(code, block->last));
    return add_arrow(graph, from, next, PK_ARROW_FALLS);
}

static bool add_hidden_ways_in(struct pk_graph *graph) {
    bool has_switch = graph->blocks.items[PK_BLOCK_SWITCH].has_predecessor;
    for (uint32_t to = PK_FIRST_BLOCK; to < graph->blocks.count; to++) {
        bool is_orphan = !graph->blocks.items[to].has_predecessor;
        if (has_switch &&
            !add_arrow(graph, PK_BLOCK_SWITCH, to, is_orphan ? PK_ARROW_FALLS : PK_ARROW_POSSIBLE))
            return false;
        if (is_orphan && !add_arrow(graph, PK_BLOCK_OUTSIDE, to, PK_ARROW_POSSIBLE)) return false;
    }
    if (!has_switch) return true;
    return add_arrow(graph, PK_BLOCK_SWITCH, PK_BLOCK_OUTSIDE, PK_ARROW_FALLS); // a tail call
}

bool pk_graph_build(struct pk_graph *graph, const struct pk_program *program, const struct pk_keyed *parts,
                    size_t n_parts) {
    const struct pk_code *code = &program->code;
    graph->blocks.count = graph->arrows.count = 0;
    pk_map_deinit(&graph->block_by_first); // clearing would cost the size of the largest function each time
    bool ok = true;
    while (ok && graph->blocks.count < PK_FIRST_BLOCK) ok = pk_vec_push(&graph->blocks, (struct pk_block){0});
    for (size_t i = 0; ok && i < n_parts; i++)
        ok = mark_targets(graph, code, &program->parts[parts[i].value]);
    for (size_t i = 0; ok && i < n_parts; i++) ok = add_blocks(graph, code, &program->parts[parts[i].value]);
    for (size_t i = 0; ok && i < n_parts; i++) {
        const struct pk_program_part *part = &program->parts[parts[i].value];
        uint32_t first = block_at(graph, part->start);
        if (part->is_entry && first != PK_BLOCK_OUTSIDE)
            ok = add_arrow(graph, PK_BLOCK_OUTSIDE, first, PK_ARROW_ENTRY);
    }
    for (uint32_t from = PK_FIRST_BLOCK; ok && from < graph->blocks.count; from++)
        ok = add_ways_out(graph, code, from);
    return ok && add_hidden_ways_in(graph);
}

void pk_graph_deinit(struct pk_graph *graph) {
    pk_vec_deinit(&graph->blocks);
    pk_vec_deinit(&graph->arrows);
    pk_map_deinit(&graph->block_by_first);
}
