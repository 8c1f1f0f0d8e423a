/* The call graph of a profile of either kind, and the part of it that is to be shown. */
#ifndef PK_ANALYSIS_GRAPH_H
#define PK_ANALYSIS_GRAPH_H

#include "analysis/profile.h"
#include "base/intern.h"
#include "profkit/contexts.h"

/* The functions that a report is about. A zeroed struct stands for all. */
struct pk_focus {
    struct pk_interner symbols;
};

/* Takes those whose symbol or readable name is `text`, with or without file and parameters; if there are
 * none, those that contain it. Fails if that leaves none. Release `symbols` whatever the result. */
bool pk_focus_find(struct pk_focus *focus, const pk_profile *profile, const char *text, struct pk_error *err);

static inline bool pk_focus_is_set(const struct pk_focus *focus) {
    return focus->symbols.strings.count > 0;
}

static inline bool pk_focus_has(const struct pk_focus *focus, struct pk_str symbol) {
    return symbol.ptr && pk_interner_find(&focus->symbols, symbol) != PK_NO_ID;
}

struct pk_graph_edge {
    size_t caller, callee; /* as `graph` numbers them */
    uint64_t weight;
};

struct pk_graph_view {
    pk_call_graph *graph;
    pk_sample_profile *listed_calls; /* what `graph` is made from, unless that is the profile's own samples */
    PK_VEC(struct pk_graph_edge) edges; /* those shown, heaviest first */
    bool *is_shown;                     /* by function */
    uint64_t weight;                    /* of the calls in focus, before the cutoff */
    size_t n_cut;                       /* calls in focus that are below the cutoff */
};

/* Keeps the calls that lead to the focus or from it in at most `depth` steps (0: any number), and of those
 * the ones with at least the share `cutoff` of their weight. `as_compiler` asks for only the calls that
 * a compiler orders functions by. Release the view whatever the result. */
bool pk_graph_view_build(struct pk_graph_view *view, const pk_profile *profile, const struct pk_focus *focus,
                         unsigned depth, double cutoff, bool as_compiler, struct pk_error *err);
void pk_graph_view_deinit(struct pk_graph_view *view);
/* Whether the function can call itself, directly or through others. */
bool pk_graph_is_recursive(const pk_call_graph *graph, size_t function);

#endif
