/* The order and the cycles are always those of the whole graph; the focus and the cutoff only choose what is
 * shown. Two breadth-first searches from the focus, one along the calls and one against them, find its
 * calls. */
#include "analysis/graph.h"

#include "analysis/calls.h"
#include "analysis/ranking.h"
#include "names/symbol.h"

/* ---- The focus ---- */

static bool names_exactly(struct pk_str name, struct pk_str text) {
    return pk_str_starts_with(name, text) && (name.len == text.len || name.ptr[text.len] == '(');
}

/* Adds the symbol to `focus` if the text is its name, or to `near` if its name only contains the text. False
 * when memory is out. */
static bool try_symbol(struct pk_focus *focus, struct pk_focus *near, struct pk_str symbol,
                       struct pk_str text) {
    char *readable = pk_demangle(symbol);
    if (!readable) return false;
    struct pk_str name = pk_str_of(readable);
    size_t file_length = PK_MIN(pk_symbol_split(symbol).prefix.len, name.len);
    bool is_exact = pk_str_equal(symbol, text) || names_exactly(name, text) ||
                    names_exactly(pk_str_slice(name, file_length, name.len), text);
    bool is_near = pk_str_contains(name, text) || pk_str_contains(symbol, text);
    free(readable);
    if (!is_near) return true;
    return pk_intern(is_exact ? &focus->symbols : &near->symbols, symbol) != PK_NO_ID;
}

bool pk_focus_find(struct pk_focus *focus, const pk_profile *profile, const char *text,
                   struct pk_error *err) {
    *focus = (struct pk_focus){0};
    struct pk_focus near = {0};
    bool ok = true;
    for (uint32_t name = 0; ok && name < pk_profile_name_count(profile); name++)
        ok = try_symbol(focus, &near, pk_profile_name(profile, name), pk_str_of(text));
    if (ok && !pk_focus_is_set(focus)) {
        pk_interner_deinit(&focus->symbols);
        *focus = near;
    } else {
        pk_interner_deinit(&near.symbols);
    }
    if (!ok) return pk_fail_nomem(err);
    if (pk_focus_is_set(focus)) return true;
    return pk_fail(err, PK_ERR_ARGUMENT, "%s: no function's name contains '%s'; 'profkit top' lists them",
                   profile->path, pk_excerpt(pk_str_of(text)).text);
}

/* ---- The graph ---- */

static pk_sample_function *add_caller(pk_sample_profile *to, struct pk_str name, struct pk_error *err) {
    return pk_sample_add_function(to, &(struct pk_sample_frame){.name = name}, 1, err);
}

/* Writes the calls that `top` lists as the call targets of a plain profile. */
static bool list_calls(pk_sample_profile *to, const pk_profile *profile, struct pk_error *err) {
    struct pk_call_rows calls;
    bool ok = pk_call_rows_collect(&calls, profile, (struct pk_sample_thresholds){0}, err);
    for (size_t i = 0; ok && profile->samples && i < profile->functions.count; i++)
        ok = add_caller(to, profile->functions.items[i].name, err) != NULL;
    for (size_t i = 0; ok && i < calls.rows.count; i++) {
        struct pk_profiled_call call = pk_call_row_named(&calls.rows.items[i], profile);
        if (!call.callee.ptr) continue;
        pk_sample_function *caller = add_caller(to, call.caller, err);
        ok = caller &&
             pk_sample_add_count(to, caller, PK_SAMPLE_TARGETS, call.location, call.callee, call.count, err);
    }
    pk_vec_deinit(&calls.rows);
    return ok;
}

/* A compiler builds its graph from the contexts, so it lacks calls whose contexts were trimmed or have no
 * samples. To show those too, the graph is built from a plain list of all calls. */
static bool open_graph(struct pk_graph_view *view, const pk_profile *profile, bool as_compiler,
                       struct pk_error *err) {
    const pk_sample_profile *source = profile->samples;
    if (profile->instr || (pk_sample_traits(source) & PK_SAMPLE_CONTEXTS && !as_compiler)) {
        view->listed_calls = pk_sample_create(0, err);
        if (!view->listed_calls) return false;
        if (!list_calls(view->listed_calls, profile, err)) return false;
        source = view->listed_calls;
    }
    view->graph = pk_call_graph_open(source, 0, err);
    return view->graph != NULL;
}

struct search {
    const struct pk_graph_view *view;
    size_t n_functions, n_edges;
    struct pk_graph_edge *edges;
    bool *in_focus; /* by edge */
    struct pk_arena arena;
};

static bool list_edges(struct search *s) {
    const pk_call_graph *graph = s->view->graph;
    for (size_t i = 0; i < s->n_functions; i++) s->n_edges += pk_call_graph_call_count(graph, i);
    s->in_focus = pk_arena_array(&s->arena, bool, s->n_edges);
    struct pk_graph_edge *next = s->edges = pk_arena_array(&s->arena, struct pk_graph_edge, s->n_edges);
    if (!s->in_focus || !s->edges) return false;
    for (size_t i = 0; i < s->n_functions; i++) {
        for (size_t k = 0; k < pk_call_graph_call_count(graph, i); k++) {
            struct pk_call call = pk_call_graph_call_at(graph, i, k);
            *next++ = (struct pk_graph_edge){i, call.callee, call.weight};
        }
    }
    return true;
}

/* Marks the calls that are at most `depth` steps from the functions that are shown so far, in one direction.
 */
static bool spread(struct search *s, bool to_callers, unsigned depth) {
    struct pk_keyed *by_start = pk_arena_array(&s->arena, struct pk_keyed, s->n_edges);
    size_t *queue = pk_arena_array(&s->arena, size_t, s->n_functions);
    size_t *level = pk_arena_array(&s->arena, size_t, s->n_functions); // from 1; 0 until it is reached
    if (!by_start || !queue || !level) return false;
    for (size_t i = 0; i < s->n_edges; i++)
        by_start[i] = (struct pk_keyed){to_callers ? s->edges[i].callee : s->edges[i].caller, i};
    if (!pk_sort_keyed(by_start, s->n_edges)) return false;

    size_t n_queued = 0;
    for (size_t i = 0; i < s->n_functions; i++) {
        if (!s->view->is_shown[i]) continue;
        level[i] = 1;
        queue[n_queued++] = i;
    }
    for (size_t i = 0; i < n_queued; i++) {
        size_t start = queue[i];
        if (depth && level[start] > depth) break;
        for (size_t k = pk_keyed_seek(by_start, s->n_edges, start);
             k < s->n_edges && by_start[k].key == start; k++) {
            const struct pk_graph_edge *edge = &s->edges[by_start[k].value];
            size_t end = to_callers ? edge->caller : edge->callee;
            s->in_focus[by_start[k].value] = true;
            if (level[end]) continue;
            level[end] = level[start] + 1;
            queue[n_queued++] = end;
        }
    }
    return true;
}

static bool keep_heavy_edges(struct pk_graph_view *view, const struct search *s, double cutoff,
                             struct pk_error *err) {
    struct pk_ranking ranking = {0};
    for (size_t i = 0; i < s->n_edges; i++)
        if (s->in_focus[i]) view->weight = pk_weight_sum(view->weight, s->edges[i].weight);
    for (size_t i = 0; i < s->n_edges; i++) {
        if (!s->in_focus[i]) continue;
        if (pk_share(s->edges[i].weight, view->weight) >= cutoff)
            pk_ranking_offer(&ranking, s->edges[i].weight, i);
        else
            view->n_cut++;
    }
    bool ok = pk_ranking_finish(&ranking, err);
    for (size_t place = 0; ok && place < ranking.best.count; place++) {
        struct pk_graph_edge edge = s->edges[pk_ranked(&ranking, place)];
        view->is_shown[edge.caller] = view->is_shown[edge.callee] = true;
        ok = pk_vec_push(&view->edges, edge);
    }
    pk_ranking_deinit(&ranking);
    return ok;
}

static bool choose(struct pk_graph_view *view, struct search *s, const struct pk_focus *focus, unsigned depth,
                   double cutoff, struct pk_error *err) {
    view->is_shown = calloc(s->n_functions + 1, sizeof(bool));
    if (!view->is_shown) return false;
    if (!list_edges(s)) return false;
    if (pk_focus_is_set(focus)) {
        for (size_t i = 0; i < s->n_functions; i++)
            view->is_shown[i] = pk_focus_has(focus, pk_call_graph_name(view->graph, i));
        if (!spread(s, false, depth)) return false;
        if (!spread(s, true, depth)) return false;
    } else {
        memset(s->in_focus, true, s->n_edges);
        memset(view->is_shown, cutoff == 0, s->n_functions);
    }
    return keep_heavy_edges(view, s, cutoff, err);
}

bool pk_graph_view_build(struct pk_graph_view *view, const pk_profile *profile, const struct pk_focus *focus,
                         unsigned depth, double cutoff, bool as_compiler, struct pk_error *err) {
    *view = (struct pk_graph_view){0};
    if (!open_graph(view, profile, as_compiler, err)) return false;
    struct search s = {.view = view, .n_functions = pk_call_graph_function_count(view->graph)};
    bool ok = choose(view, &s, focus, depth, cutoff, err) || pk_fail_nomem(err);
    pk_arena_deinit(&s.arena);
    return ok;
}

void pk_graph_view_deinit(struct pk_graph_view *view) {
    pk_call_graph_close(view->graph);
    pk_sample_close(view->listed_calls);
    pk_vec_deinit(&view->edges);
    free(view->is_shown);
}

bool pk_graph_is_recursive(const pk_call_graph *graph, size_t function) {
    for (size_t i = 0; i < pk_call_graph_call_count(graph, function); i++)
        if (pk_call_graph_cycle(graph, pk_call_graph_call_at(graph, function, i).callee) ==
            pk_call_graph_cycle(graph, function))
            return true;
    return false;
}
