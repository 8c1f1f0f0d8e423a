/* A function's blocks and edges, as tables, JSON or DOT. */
#include <stdio.h>

#include "report/annotate.h"
#include "report/graph.h"

static const char *const origin_names[] = {
    [PK_WEIGHT_UNKNOWN] = "unknown", [PK_WEIGHT_SAMPLED] = "samples", [PK_WEIGHT_CLASS] = "class",
    [PK_WEIGHT_FLOW] = "flow",       [PK_WEIGHT_ENTRY] = "entry",
};

struct label {
    char text[24];
};

static struct label label_of(uint32_t block) {
    struct label label;
    if (block == PK_EDGE_OUTSIDE) return (struct label){"outside"};
    if (block == PK_EDGE_INDIRECT) return (struct label){"indirect"};
    snprintf(label.text, sizeof label.text, "b%" PRIu32, block);
    return label;
}

static void print_weight(struct pk_printer *p, uint64_t weight, bool is_known) {
    if (is_known)
        pk_print_count(p, "weight", "Weight", weight);
    else
        pk_print_nothing(p, "weight", "Weight");
}

static void print_address(struct pk_printer *p, const char *key, const char *heading, uint64_t address) {
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    pk_print_text(p, key, heading, text);
}

/* "parse.c:12" */
static void put_place(struct pk_buffer *out, const struct pk_weighted_block *block) {
    struct pk_str directory, file = block->file;
    pk_str_cut_last(file, '/', &directory, &file);
    if (block->line) pk_printf(out, "%.*s:%" PRIu32, PK_STR_ARGS(file), block->line);
}

static void print_block(struct pk_printer *p, const struct pk_weighted_block *block, uint32_t index) {
    struct pk_buffer place = {0};
    put_place(&place, block);
    pk_table_row(p);
    pk_print_text(p, "block", "Block", label_of(index).text);
    print_weight(p, block->weight, block->origin != PK_WEIGHT_UNKNOWN);
    pk_print_text(p, "origin", "From", origin_names[block->origin]);
    pk_print_text(p, "class", "Class", label_of(block->leader).text);
    print_address(p, "start", "Start", block->start);
    print_address(p, "end", NULL, block->end);
    pk_print_str(p, "file", NULL, block->file);
    pk_print_count(p, "line", NULL, block->line);
    pk_print_str(p, NULL, "Source", pk_buffer_str(&place));
    pk_buffer_drop_scratch(p->out, &place);
}

void pk_print_blocks(struct pk_printer *p, const pk_blocks *blocks) {
    struct pk_buffer name = {0};
    pk_put_name(&name, pk_blocks_function(blocks), p->demangle);
    pk_print_begin(p);
    pk_print_line(p, "%.*s", PK_STR_ARGS(pk_buffer_str(&name)));
    pk_buffer_drop_scratch(p->out, &name);
    pk_print_name(p, "function", NULL, pk_blocks_function(blocks));

    const struct pk_weighted_block *block;
    pk_table_begin(p, "blocks", "Blocks");
    for (uint32_t i = 0; (block = pk_blocks_at(blocks, i)); i++) print_block(p, block, i);
    pk_table_end(p);

    const struct pk_weighted_edge *edge;
    pk_table_begin(p, "edges", "Edges");
    for (size_t i = 0; (edge = pk_blocks_edge_at(blocks, i)); i++) {
        pk_table_row(p);
        pk_print_text(p, "from", "From", label_of(edge->from).text);
        pk_print_text(p, "to", "To", label_of(edge->to).text);
        print_weight(p, edge->weight, edge->is_known);
    }
    pk_table_end(p);
    pk_print_end(p);
}

/* The outside is drawn twice, so that the graph runs from top to bottom. */
static struct label node_of(uint32_t block, bool is_source) {
    if (block != PK_EDGE_OUTSIDE) return label_of(block);
    return is_source ? (struct label){"entry"} : (struct label){"exit"};
}

void pk_put_blocks_dot(struct pk_buffer *out, const pk_blocks *blocks, bool demangle) {
    struct pk_buffer text = {0};
    const struct pk_weighted_block *block;
    const struct pk_weighted_edge *edge;
    uint64_t heaviest = 0;
    for (size_t i = 0; (block = pk_blocks_at(blocks, i)); i++) heaviest = PK_MAX(heaviest, block->weight);

    pk_put_name(&text, pk_blocks_function(blocks), demangle);
    pk_put_text(out, "digraph blocks {\n  labelloc=t;\n  label=\"");
    pk_put_dot_text(out, pk_buffer_str(&text));
    pk_put_text(out, "\";\n  node [shape=box, style=filled, fillcolor=white];\n");
    for (uint32_t i = 0; (block = pk_blocks_at(blocks, i)); i++) {
        text.size = 0;
        put_place(&text, block);
        pk_printf(out, "  b%" PRIu32 " [fillcolor=\"0.05 0.%02d 1\", label=\"b%" PRIu32 ": %s\\n", i,
                  (int)(70 * pk_share(block->weight, heaviest)), i,
                  block->origin == PK_WEIGHT_UNKNOWN ? "?" : pk_grouped(block->weight).text);
        pk_put_dot_text(out, pk_buffer_str(&text));
        pk_put_text(out, "\"];\n");
    }
    for (size_t i = 0; (edge = pk_blocks_edge_at(blocks, i)); i++)
        pk_printf(out, "  %s -> %s [label=\"%s\", penwidth=%d];\n", node_of(edge->from, true).text,
                  node_of(edge->to, false).text, edge->is_known ? pk_grouped(edge->weight).text : "?",
                  1 + (int)(4 * pk_share(PK_MIN(edge->weight, heaviest), heaviest)));
    pk_put_text(out, "}\n");
    pk_buffer_drop_scratch(out, &text);
}
