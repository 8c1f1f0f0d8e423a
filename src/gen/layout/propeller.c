/* Propeller's two files. The first is for clang's -fbasic-block-sections=list=FILE:
 *
 *     v1
 *     f parse          a function, and its aliases
 *     c 0 3 4 1        the ids of its blocks that ran, in their best order
 *
 * clang moves the other blocks to a cold section. The second file orders the functions for the linker. */
#include "base/num.h"
#include "base/output.h"
#include "gen/layout/layout.h"
#include "gen/layout/symbol_order.h"
#include "layout/blocks.h"
#include "layout/functions.h"
#include "program/block_map.h"

struct writer {
    pk_gen *gen;
    struct pk_traffic traffic;
    uint32_t *n_symbols; /* by function: how many have its name */
    uint64_t *hot_sizes; /* by function; 0 until it is written */
    size_t n_written, n_ambiguous;
    struct pk_buffer *out;

    /* Of the current function. Each node stands for a block that ran, or for the entry. */
    pk_mapped_blocks blocks; /* by node */
    struct pk_layout_graph graph;
    struct pk_map node_at; /* from an address to the first node there, plus one */
    PK_VEC(uint32_t) order;
};

static bool add_node(struct writer *w, struct pk_mapped_block block, uint64_t n_runs) {
    // An empty block gets a byte, or the search could not tell the places before and after it apart.
    uint64_t size = PK_MAX(block.size_bytes, 1);
    if (!pk_vec_push(&w->blocks, block)) return false;
    if (!pk_vec_push(&w->graph.nodes, (struct pk_layout_node){size, (double)size * (double)n_runs}))
        return false;
    if (pk_map_get(&w->node_at, block.address)) return true;
    return pk_map_put(&w->node_at, block.address, w->blocks.count);
}

/* Empty blocks share their address with the next one, so all that runs there counts as passing through them.
 */
static bool add_nodes(struct writer *w, const struct pk_mapped_block *blocks, size_t n_blocks) {
    bool follows_node = false;
    for (size_t i = 0; i < n_blocks; i++) {
        uint64_t n_runs = pk_traffic_runs(&w->traffic, blocks[i].address);
        bool is_dead_end = blocks[i].size_bytes == 0 && !blocks[i].can_fall_through;
        bool is_node = i == 0 || (n_runs && !is_dead_end);
        if (is_node && !add_node(w, blocks[i], n_runs)) return false;
        if (is_node && follows_node && blocks[i - 1].can_fall_through) {
            uint32_t node = (uint32_t)w->blocks.count - 1;
            bool shares_address = blocks[i - 1].address == blocks[i].address;
            uint64_t count = shares_address ? n_runs : pk_traffic_falls(&w->traffic, blocks[i].address);
            if (!pk_vec_push(&w->graph.edges, (struct pk_layout_edge){node - 1, node, count})) return false;
        }
        follows_node = is_node;
    }
    return true;
}

static bool add_branches(struct writer *w) {
    for (uint32_t node = 0; node < w->blocks.count; node++) {
        struct pk_mapped_block block = w->blocks.items[node];
        struct pk_counted_slice taken =
            pk_traffic_branches(&w->traffic, block.address, block.address + block.size_bytes);
        for (size_t i = 0; i < taken.count; i++) {
            uint64_t target = pk_map_get(&w->node_at, taken.items[i].to);
            bool is_call = pk_flow_is_call(pk_code_flow(&w->gen->program->code, taken.items[i].from));
            if (!target || is_call) continue;
            struct pk_layout_edge edge = {node, (uint32_t)(target - 1), taken.items[i].count};
            if (!pk_vec_push(&w->graph.edges, edge)) return false;
        }
    }
    return true;
}

static bool order_blocks(struct writer *w, const struct pk_mapped_block *blocks, size_t n_blocks) {
    w->blocks.count = w->graph.nodes.count = w->graph.edges.count = 0;
    pk_map_deinit(&w->node_at); // clearing would cost the size of the largest function each time
    if (!add_nodes(w, blocks, n_blocks)) return false;
    if (!add_branches(w)) return false;
    if (!pk_vec_reserve(&w->order, w->blocks.count)) return false;
    return pk_layout_blocks(&w->graph, w->order.items);
}

/* The compiler knows the function by one of the symbols at its address. It would apply the blocks to every
 * function of that name, so a name that several have is left out. Returns how many were written. */
static size_t put_names(struct writer *w, const struct pk_program_part *first) {
    const struct pk_program *program = w->gen->program;
    size_t n_names = 0;
    for (const struct pk_program_part *part = first; part < program->parts + program->n_parts; part++) {
        if (part->start != first->start) break;
        struct pk_str name = pk_program_name(program, part->function);
        if (w->n_symbols[part->function] > 1 || !pk_layout_can_name(name)) continue;
        pk_printf(w->out, "%s %.*s", n_names++ ? "" : "f", PK_STR_ARGS(name));
    }
    return n_names;
}

static bool put_function(void *context, const struct pk_mapped_block *blocks, size_t n_blocks,
                         struct pk_error *err) {
    struct writer *w = context;
    const struct pk_program_part *part = pk_program_part_at(w->gen->program, blocks[0].address);
    if (!part || part->start != blocks[0].address) return true; // the linker discarded it
    if (w->hot_sizes[part->function]) return true;              // the linker folded it into another
    if (pk_traffic_heat(&w->traffic, part->start, part->end) == 0) return true;
    if (!pk_gen_may_go_on(w->gen, err)) return false;
    if (!order_blocks(w, blocks, n_blocks)) return pk_fail_nomem(err);
    if (!put_names(w, part)) {
        w->n_ambiguous++;
        return true;
    }
    pk_put_text(w->out, "\nc");
    for (size_t i = 0; i < w->blocks.count; i++) {
        pk_printf(w->out, " %" PRIu32, w->blocks.items[w->order.items[i]].id);
        w->hot_sizes[part->function] += w->graph.nodes.items[i].size_bytes;
    }
    pk_put_char(w->out, '\n');
    w->n_written++;
    return true;
}

static bool put_clusters(struct writer *w, struct pk_error *err) {
    const struct pk_program *program = w->gen->program;
    w->n_symbols = calloc(program->n_functions + 1, sizeof *w->n_symbols);
    w->hot_sizes = calloc(program->n_functions + 1, sizeof *w->hot_sizes);
    if (!w->n_symbols || !w->hot_sizes) return pk_fail_nomem(err);
    for (size_t i = 0; i < program->n_parts; i++) w->n_symbols[program->parts[i].function]++;

    pk_put_text(w->out, "v1\n");
    if (!pk_block_map_visit(program->object, put_function, w, err)) return false;
    if (w->n_ambiguous)
        pk_warn(w->gen->warner, PK_ERR_AMBIGUOUS,
                "%s: %s of the functions that ran share their names with others, so their blocks keep their "
                "order; compile with -funique-internal-linkage-names",
                program->object->path, pk_grouped(w->n_ambiguous).text);
    if (w->n_written + w->n_ambiguous) return true;
    return pk_fail(err, PK_ERR_LOSS,
                   "%s: the code that ran is not in its map of basic blocks; compile all of it with "
                   "-fbasic-block-address-map",
                   program->object->path);
}

/* The clusters appear last, so that a build system that finds them can count on the order too. */
static bool write_files(struct writer *w, struct pk_output *clusters, const struct pk_gen_write_opts *opts,
                        struct pk_error *err) {
    if (!opts->symbol_order_path) return pk_output_commit(clusters, err);
    struct pk_output symbols;
    if (!pk_output_open(&symbols, opts->symbol_order_path, err)) return false;
    bool ok =
        pk_put_symbol_order(&symbols.buf, &w->traffic, w->hot_sizes, opts->linker) || pk_fail_nomem(err);
    if (ok) ok = pk_output_commit(&symbols, err);
    if (ok) ok = pk_output_commit(clusters, err);
    pk_output_discard(&symbols);
    return ok;
}

bool pk_propeller_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                        struct pk_error *err) {
    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    struct writer w = {.gen = gen, .out = &output.buf};
    bool ok = pk_traffic_init(&w.traffic, gen, err);
    if (ok) ok = put_clusters(&w, err);
    if (ok) ok = write_files(&w, &output, opts, err);
    pk_output_discard(&output);
    pk_traffic_deinit(&w.traffic);
    free(w.n_symbols);
    free(w.hot_sizes);
    pk_vec_deinit(&w.blocks);
    pk_layout_graph_deinit(&w.graph);
    pk_map_deinit(&w.node_at);
    pk_vec_deinit(&w.order);
    return ok;
}
