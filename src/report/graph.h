/* The reports of `graph`. */
#ifndef PK_REPORT_GRAPH_H
#define PK_REPORT_GRAPH_H

#include "analysis/graph.h"
#include "report/explain.h"

struct pk_graph_request {
    struct pk_printer *p;
    const pk_profile *profile;
    struct pk_focus focus;
    unsigned depth; /* how many calls away from the focus; 0 is any number */
    double cutoff;  /* the least share that is shown */
    bool as_dot;    /* for the calls and the contexts */
    struct pk_warner warner;
};

/* graph.c. The first two have the same JSON. */
bool pk_print_call_graph(const struct pk_graph_request *request, struct pk_error *err);
bool pk_print_top_down_order(const struct pk_graph_request *request, struct pk_error *err);
bool pk_print_marked_calls(const struct pk_graph_request *request, struct pk_error *err);
/* For lld's --call-graph-ordering-file. */
bool pk_print_linker_graph(const struct pk_graph_request *request, struct pk_error *err);
/* Says how many `things` the cutoff left out. */
void pk_print_cut(const struct pk_graph_request *request, size_t n_cut, const char *things);

/* graph_contexts.c */
bool pk_print_context_trie(const struct pk_graph_request *request, struct pk_error *err);

/* graph_dot.c. Nodes are known by number. `share` sets a node's colour and an edge's width. */
void pk_dot_begin(struct pk_buffer *out);
void pk_dot_node(const struct pk_graph_request *request, size_t node, struct pk_str symbol, double share);
void pk_dot_edge(struct pk_buffer *out, size_t from, size_t to, struct pk_str label, double share,
                 bool is_dashed);
void pk_dot_end(struct pk_buffer *out);
/* Users' text, for inside a quoted label. */
void pk_put_dot_text(struct pk_buffer *out, struct pk_str text);

#endif
