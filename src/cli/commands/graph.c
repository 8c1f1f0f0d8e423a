/* `profkit graph` */
#include "report/graph.h"

#include "cli/commands/commands.h"
#include "cli/commands/explain.h"

enum view {
    VIEW_CALLS,
    VIEW_ORDER,
    VIEW_CONTEXTS,
    VIEW_MARKED
};

enum format {
    FORMAT_TEXT,
    FORMAT_DOT,
    FORMAT_LLD
};

struct graph_flags {
    enum view view;
    enum format format;
    const char *focus;
    unsigned depth;
    double cutoff_percent;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct graph_flags, field, __VA_ARGS__)
static const struct cli_flag graph_flags[] = {
    FLAG("view", CHOICE, view, .value_name = "calls|order|contexts|marked",
         .help = "The calls between functions; their top-down order; the tree of contexts and inlinees; or "
                 "the calls marked for inlining or promotion"),
    FLAG("format", CHOICE, format, .value_name = "text|dot|lld",
         .help = "Tables, Graphviz, or a file for lld's --call-graph-ordering-file"),
    FLAG("focus", STRING, focus, .value_name = "NAME",
         .help = "Show only what leads to this function or from it; a part of a name will do"),
    FLAG("depth", UINT, depth, .value_name = "N", .help = "Follow at most N calls from the focus"),
    FLAG("cutoff", DOUBLE, cutoff_percent, .value_name = "PERCENT",
         .help = "Leave out what has a smaller share (default 0.1 for calls and contexts as text or DOT, "
                 "else 0)"),
};
static const struct cli_group graph_group = CLI_GROUP("Graph", graph_flags, struct graph_flags, NULL);

static bool print_view(const struct pk_graph_request *request, const struct graph_flags *flags,
                       struct pk_error *err) {
    if (flags->format == FORMAT_LLD) return pk_print_linker_graph(request, err);
    switch (flags->view) {
    case VIEW_ORDER: return pk_print_top_down_order(request, err);
    case VIEW_CONTEXTS: return pk_print_context_trie(request, err);
    case VIEW_MARKED: return pk_print_marked_calls(request, err);
    default: return pk_print_call_graph(request, err);
    }
}

static bool has_picture(enum view view) {
    return view == VIEW_CALLS || view == VIEW_CONTEXTS;
}

static bool print_graph(struct cli_explanation *job, struct pk_error *err) {
    const struct graph_flags *flags = cli_values(job->args, &graph_group);
    bool is_for_eyes = has_picture(flags->view) && flags->format != FORMAT_LLD && !job->printer.as_json;
    struct pk_graph_request request = {
        .p = &job->printer,
        .profile = job->profiles[0],
        .depth = flags->depth,
        .cutoff = is_for_eyes && !cli_given(job->args, "cutoff") ? 0.001 : flags->cutoff_percent / 100,
        .as_dot = flags->format == FORMAT_DOT,
        .warner = {cli_print_warning, NULL},
    };
    bool ok = true;
    if (flags->focus) ok = pk_focus_find(&request.focus, request.profile, flags->focus, err);
    if (ok) ok = print_view(&request, flags, err);
    pk_interner_deinit(&request.focus.symbols);
    return ok;
}

static const char *conflict_among(const struct graph_flags *flags, bool as_json) {
    if (flags->cutoff_percent < 0 || flags->cutoff_percent > 100)
        return "--cutoff is a percentage, from 0 to 100";
    if (as_json && flags->format != FORMAT_TEXT) return "--json and --format exclude each other; give one";
    if (flags->format == FORMAT_LLD && flags->view != VIEW_CALLS) return "--format=lld takes no --view";
    if (flags->format == FORMAT_DOT && !has_picture(flags->view))
        return "--format=dot needs --view=calls or --view=contexts";
    if (flags->depth && (flags->view == VIEW_MARKED || flags->format == FORMAT_LLD))
        return "--depth does not apply to --view=marked or --format=lld";
    if (flags->depth && !flags->focus && flags->view != VIEW_CONTEXTS) return "--depth needs --focus";
    return NULL;
}

static int run_graph(const struct cli_args *args) {
    const struct cli_table_flags *tables = cli_values(args, &cli_json_group);
    const char *conflict = conflict_among(cli_values(args, &graph_group), tables->as_json);
    return conflict ? cli_error("%s", conflict) : cli_explain(args, 1, 1, print_graph);
}

const struct cli_command cli_graph_command = {
    .name = "graph",
    .summary = "Show who calls whom, and what the compiler will make of it",
    .usage = "[FLAGS] PROFILE",
    .examples = "profkit graph --format=dot --focus=parse --depth=2 app.afdo | dot -Tsvg > calls.svg\n"
                "profkit graph --view=marked app.profdata\n"
                "profkit graph --format=lld app.afdo -o calls.txt\n",
    .groups = (const struct cli_group *const[]){&graph_group, &cli_explain_group, &cli_json_group, NULL},
    .run = run_graph,
};
