/* Graphviz's DOT. */
#include <math.h>

#include "base/str.h"
#include "report/graph.h"

enum {
    LINE_BYTES = 48,       /* a name is broken into lines at the next space */
    MAX_NAME_BYTES = 1000, /* dot refuses a string of over 16 KiB */
};

/* A backslash starts an escape and an ampersand an entity. */
static void put_label_text(struct pk_buffer *out, struct pk_str text) {
    size_t line_start = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (i >= MAX_NAME_BYTES && (c & 0xc0) != 0x80) {
            pk_put_text(out, "...");
            return;
        }
        if (c == '"' || c == '\\') pk_put_char(out, '\\');
        pk_put_char(out, c);
        if (c == '&') pk_put_text(out, "amp;");
        if (c != ' ' || i - line_start < LINE_BYTES) continue;
        pk_put_text(out, "\\n");
        line_start = i;
    }
}

void pk_put_dot_text(struct pk_buffer *out, struct pk_str text) {
    struct pk_buffer printable = {0};
    pk_put_printable(&printable, text);
    put_label_text(out, pk_buffer_str(&printable));
    pk_buffer_drop_scratch(out, &printable);
}

void pk_dot_begin(struct pk_buffer *out) {
    pk_put_text(out, "digraph profile {\n"
                     "  node [shape=box, style=\"filled,rounded\", fontname=\"sans-serif\"];\n"
                     "  edge [fontname=\"sans-serif\", color=\"#555555\"];\n");
}

void pk_dot_node(const struct pk_graph_request *request, size_t node, struct pk_str symbol, double share) {
    struct pk_buffer *out = request->p->out, name = {0};
    pk_put_shown_name(&name, request->p, symbol);
    pk_printf(out, "  n%zu [label=\"", node);
    pk_put_dot_text(out, pk_buffer_str(&name));
    pk_printf(out, "\\n%.2f%%\", fillcolor=\"0.06 %.2f 1\"%s];\n", 100 * share, 0.8 * sqrt(share),
              pk_focus_has(&request->focus, symbol) ? ", penwidth=3" : "");
    pk_buffer_drop_scratch(out, &name);
}

void pk_dot_edge(struct pk_buffer *out, size_t from, size_t to, struct pk_str label, double share,
                 bool is_dashed) {
    pk_printf(out, "  n%zu -> n%zu [label=\" %.*s\", penwidth=%.1f%s];\n", from, to, PK_STR_ARGS(label),
              1 + 5 * share, is_dashed ? ", style=dashed" : "");
}

void pk_dot_end(struct pk_buffer *out) {
    pk_put_text(out, "}\n");
}
