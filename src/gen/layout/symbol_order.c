#include "gen/layout/symbol_order.h"

#include "base/output.h"
#include "gen/layout/layout.h"
#include "layout/functions.h"

/* A node for each function. Static functions of one name are one, as they are for the linker's file. */
static bool add_functions(struct pk_layout_graph *calls, const struct pk_traffic *traffic,
                          const uint64_t *hot_sizes) {
    const struct pk_program *program = traffic->program;
    calls->nodes.items = calloc(program->n_functions + 1, sizeof *calls->nodes.items);
    if (!calls->nodes.items) return false;
    calls->nodes.count = calls->nodes.capacity = program->n_functions;
    for (size_t i = 0; i < program->n_parts; i++) {
        const struct pk_program_part *part = &program->parts[i];
        if (pk_program_part_at(program, part->start) != part) continue; // an alias moves with the first
        struct pk_layout_node *node = &calls->nodes.items[part->function];
        bool is_split = hot_sizes && hot_sizes[part->function];
        node->size_bytes += is_split ? hot_sizes[part->function] : part->end - part->start;
        node->heat += pk_traffic_heat(traffic, part->start, part->end);
    }
    return true;
}

static bool add_calls(struct pk_layout_graph *calls, const struct pk_traffic *traffic) {
    for (size_t i = 0; i < traffic->branches.count; i++) {
        struct pk_counted branch = traffic->branches.items[i];
        struct pk_layout_edge call = {pk_program_function_at(traffic->program, branch.from),
                                      pk_program_function_at(traffic->program, branch.to), branch.count};
        if (call.from == PK_NO_ID || call.to == PK_NO_ID) continue;
        if (!pk_vec_push(&calls->edges, call)) return false;
    }
    return true;
}

bool pk_put_symbol_order(struct pk_buffer *out, const struct pk_traffic *traffic, const uint64_t *hot_sizes,
                         enum pk_linker linker) {
    struct pk_layout_graph calls = {0};
    uint32_t *order = calloc(traffic->program->n_functions + 1, sizeof *order);
    bool ok = order != NULL;
    if (ok) ok = add_functions(&calls, traffic, hot_sizes);
    if (ok) ok = add_calls(&calls, traffic);
    if (ok) ok = pk_layout_functions(&calls, order);
    pk_put_order_start(out, linker);
    for (size_t i = 0; ok && i < calls.nodes.count; i++) {
        struct pk_str symbol = pk_program_name(traffic->program, order[i]);
        bool has_run = calls.nodes.items[order[i]].heat > 0;
        if (has_run && pk_layout_can_name(symbol)) pk_put_ordered_function(out, linker, symbol);
    }
    pk_put_order_end(out, linker);
    pk_layout_graph_deinit(&calls);
    free(order);
    return ok;
}

bool pk_symbol_order_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                           struct pk_error *err) {
    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    struct pk_traffic traffic;
    bool ok = pk_traffic_init(&traffic, gen, err);
    if (ok && !pk_put_symbol_order(&output.buf, &traffic, NULL, opts->linker)) ok = pk_fail_nomem(err);
    if (ok) ok = pk_output_commit(&output, err);
    pk_output_discard(&output);
    pk_traffic_deinit(&traffic);
    return ok;
}
