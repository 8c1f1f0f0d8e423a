/* `graph`: the calls between functions, their top-down order, the marked calls, and the file for lld. */
#include "report/graph.h"

#include "analysis/calls.h"
#include "analysis/diff.h"
#include "names/symbol.h"
#include "sample/inner.h"

void pk_print_cut(const struct pk_graph_request *request, size_t n_cut, const char *things) {
    if (request->as_dot && n_cut)
        pk_printf(request->p->out, "  label=\"%s below %g%% left out: %s\";\n", things, 100 * request->cutoff,
                  pk_grouped(n_cut).text);
    else if (n_cut)
        pk_print_line(request->p, "%s below %g%% left out: %s; a cutoff of 0 shows all", things,
                      100 * request->cutoff, pk_grouped(n_cut).text);
    pk_print_count(request->p, "n_left_out", NULL, n_cut);
}

static void print_heading(const struct pk_graph_request *request) {
    pk_print_begin(request->p);
    pk_print_profile(request->p, request->profile);
    if (request->profile->instr)
        pk_print_line(request->p, "Instrumentation records only indirect calls; samples have them all.");
}

/* ---- The call graph ---- */

static double share_of_symbol(const pk_profile *profile, struct pk_str symbol) {
    return pk_function_share(pk_profile_find(profile, symbol), profile);
}

static void print_functions(const struct pk_graph_request *request, const struct pk_graph_view *view) {
    struct pk_printer *p = request->p;
    pk_table_begin(p, "functions", "Top-down order");
    for (size_t i = 0; i < pk_call_graph_function_count(view->graph); i++) {
        if (!view->is_shown[i]) continue;
        struct pk_str symbol = pk_call_graph_name(view->graph, i);
        pk_table_row(p);
        pk_print_count(p, "id", "Place", i);
        if (pk_graph_is_recursive(view->graph, i))
            pk_print_count(p, "cycle", "Cycle", pk_call_graph_cycle(view->graph, i));
        else
            pk_print_nothing(p, "cycle", "Cycle");
        pk_print_share(p, "share", "Share", share_of_symbol(request->profile, symbol));
        pk_print_name(p, "function", "Function", symbol);
    }
    pk_table_end(p);
}

static void print_edges(const struct pk_graph_request *request, const struct pk_graph_view *view) {
    struct pk_printer *p = request->p;
    pk_table_begin(p, "calls", "Calls");
    for (size_t i = 0; i < view->edges.count; i++) {
        const struct pk_graph_edge *edge = &view->edges.items[i];
        pk_table_row(p);
        pk_print_count(p, "caller", NULL, edge->caller);
        pk_print_count(p, "callee", NULL, edge->callee);
        pk_print_share(p, "share", "Share", pk_share(edge->weight, view->weight));
        pk_print_count(p, "count", "Calls", edge->weight);
        pk_print_arrow(p, pk_call_graph_name(view->graph, edge->caller),
                       pk_call_graph_name(view->graph, edge->callee));
    }
    pk_table_end(p);
}

static void print_dot(const struct pk_graph_request *request, const struct pk_graph_view *view) {
    struct pk_buffer *out = request->p->out;
    pk_dot_begin(out);
    pk_print_cut(request, view->n_cut, "Calls");
    for (size_t i = 0; i < pk_call_graph_function_count(view->graph); i++) {
        struct pk_str symbol = pk_call_graph_name(view->graph, i);
        if (view->is_shown[i]) pk_dot_node(request, i, symbol, share_of_symbol(request->profile, symbol));
    }
    for (size_t i = 0; i < view->edges.count; i++) {
        const struct pk_graph_edge *edge = &view->edges.items[i];
        bool closes_cycle = edge->callee <= edge->caller;
        pk_dot_edge(out, edge->caller, edge->callee, pk_str_of(pk_grouped(edge->weight).text),
                    pk_share(edge->weight, view->edges.items[0].weight), closes_cycle);
    }
    pk_dot_end(out);
}

static bool print_graph(const struct pk_graph_request *request, bool wants_order, struct pk_error *err) {
    struct pk_graph_view view;
    bool ok = pk_graph_view_build(&view, request->profile, &request->focus, request->depth, request->cutoff,
                                  wants_order, err);
    if (ok && request->as_dot) {
        print_dot(request, &view);
    } else if (ok) {
        print_heading(request);
        pk_print_cut(request, view.n_cut, "Calls");
        if (request->p->as_json || wants_order) print_functions(request, &view);
        if (request->p->as_json || !wants_order) print_edges(request, &view);
        pk_print_end(request->p);
    }
    pk_graph_view_deinit(&view);
    return ok;
}

bool pk_print_call_graph(const struct pk_graph_request *request, struct pk_error *err) {
    return print_graph(request, false, err);
}

bool pk_print_top_down_order(const struct pk_graph_request *request, struct pk_error *err) {
    return print_graph(request, true, err);
}

/* ---- Lists of single calls ---- */

static bool is_in_focus(const struct pk_graph_request *request, const struct pk_profiled_call *call) {
    return !pk_focus_is_set(&request->focus) || pk_focus_has(&request->focus, call->caller) ||
           pk_focus_has(&request->focus, call->callee);
}

/* Offers the known callees that are in focus and above the cutoff. Returns how many were below it. */
static size_t rank_calls(const struct pk_graph_request *request, const struct pk_call_rows *calls,
                         bool only_marked, struct pk_ranking *ranking) {
    uint64_t count_in_focus = 0;
    size_t n_cut = 0;
    for (size_t i = 0; i < calls->rows.count; i++) {
        struct pk_profiled_call call = pk_call_row_named(&calls->rows.items[i], request->profile);
        if (is_in_focus(request, &call)) count_in_focus = pk_weight_sum(count_in_focus, call.count);
    }
    for (size_t i = 0; i < calls->rows.count; i++) {
        struct pk_profiled_call call = pk_call_row_named(&calls->rows.items[i], request->profile);
        if (only_marked && !call.marked_inline && !call.marked_promote) continue;
        if (!call.callee.ptr || !is_in_focus(request, &call)) continue;
        if (pk_share(call.count, count_in_focus) >= request->cutoff)
            pk_ranking_offer(ranking, call.count, i);
        else
            n_cut++;
    }
    return n_cut;
}

static void print_marked_call(const struct pk_graph_request *request, const struct pk_call_row *row) {
    struct pk_profiled_call call = pk_call_row_named(row, request->profile);
    pk_table_row(request->p);
    pk_print_count(request->p, "count", "Calls", call.count);
    pk_print_share(request->p, "share_of_site", "Of site", pk_share(call.count, call.site_count));
    pk_print_bool(request->p, "inline", request->profile->samples ? "Inline" : NULL, call.marked_inline);
    pk_print_bool(request->p, "promote", "Promote", call.marked_promote);
    pk_print_call(request->p, &call, request->profile);
}

static bool print_marked_calls(const struct pk_graph_request *request, const struct pk_call_rows *calls,
                               struct pk_ranking *ranking, struct pk_error *err) {
    size_t n_cut = rank_calls(request, calls, true, ranking);
    if (!pk_ranking_finish(ranking, err)) return false;
    print_heading(request);
    pk_print_cut(request, n_cut, "Calls");
    if (ranking->n_offered + n_cut == 0) pk_print_line(request->p, "No call is marked.");
    pk_table_begin(request->p, "marked_calls", "Calls marked for inlining or promotion");
    for (size_t place = 0; place < ranking->best.count; place++)
        print_marked_call(request, &calls->rows.items[pk_ranked(ranking, place)]);
    pk_table_end(request->p);
    pk_print_end(request->p);
    return true;
}

bool pk_print_marked_calls(const struct pk_graph_request *request, struct pk_error *err) {
    struct pk_sample_thresholds thresholds;
    if (!pk_profile_thresholds(request->profile, &thresholds, err)) return false;
    struct pk_call_rows calls;
    struct pk_ranking ranking = {0};
    bool ok = pk_call_rows_collect(&calls, request->profile, thresholds, err);
    if (ok) ok = print_marked_calls(request, &calls, &ranking, err);
    pk_ranking_deinit(&ranking);
    pk_vec_deinit(&calls.rows);
    return ok;
}

/* ---- lld's file: "CALLER CALLEE COUNT" on each line, with no way to quote ---- */

/* Empty if the file cannot name the function. */
static struct pk_str linker_symbol(const pk_profile *profile, struct pk_str name) {
    uint64_t md5;
    if (profile->samples && pk_sample_name_is_md5(name, &md5)) return PK_STR("");
    if (profile->instr) name = pk_str_slice(name, pk_symbol_split(name).prefix.len, name.len);
    for (size_t i = 0; i < name.len; i++)
        if ((uint8_t)name.ptr[i] <= ' ' || name.ptr[i] == '#') return PK_STR("");
    return name;
}

static bool put_linker_lines(const struct pk_graph_request *request, const struct pk_call_rows *calls,
                             const struct pk_ranking *ranking, struct pk_error *err) {
    const pk_profile *profile = request->profile;
    size_t n_unnamed = 0;
    for (size_t place = 0; place < ranking->best.count; place++) {
        struct pk_profiled_call call =
            pk_call_row_named(&calls->rows.items[pk_ranked(ranking, place)], profile);
        struct pk_str caller = linker_symbol(profile, call.caller),
                      callee = linker_symbol(profile, call.callee);
        if (caller.len && callee.len)
            pk_printf(request->p->out, "%.*s %.*s %" PRIu64 "\n", PK_STR_ARGS(caller), PK_STR_ARGS(callee),
                      call.count);
        else
            n_unnamed++;
    }
    if (n_unnamed && n_unnamed == ranking->best.count)
        return pk_fail(
            err, PK_ERR_UNSUPPORTED,
            "%s: lld needs symbols, but the names are MD5s or hold spaces; use a profile that has the names",
            profile->path);
    if (n_unnamed)
        pk_warn(request->warner, PK_ERR_LOSS, "%s: left out %s calls whose names are MD5s or hold spaces",
                profile->path, pk_grouped(n_unnamed).text);
    if (profile->instr)
        pk_warn(request->warner, PK_ERR_LOSS,
                "%s: instrumentation records only indirect calls, and this file would replace the whole "
                "graph that clang hands to lld; prefer a sample profile",
                profile->path);
    return true;
}

bool pk_print_linker_graph(const struct pk_graph_request *request, struct pk_error *err) {
    struct pk_call_rows calls;
    struct pk_ranking ranking = {0};
    bool ok = pk_call_rows_collect_linked(&calls, request->profile, err);
    if (ok) rank_calls(request, &calls, false, &ranking);
    if (ok) ok = pk_ranking_finish(&ranking, err);
    if (ok) ok = put_linker_lines(request, &calls, &ranking, err);
    pk_ranking_deinit(&ranking);
    pk_vec_deinit(&calls.rows);
    return ok;
}
