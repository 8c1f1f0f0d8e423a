/* `top`: a summary, then lists of what is hottest and of what never ran. */
#include "analysis/calls.h"
#include "analysis/stacks.h"
#include "report/explain.h"
#include "sample/inner.h"

struct top {
    struct pk_printer *p;
    const pk_profile *profile;
    const struct pk_top_opts *opts;
    struct pk_overview overview;
    struct pk_call_rows calls;
    pk_stacks stacks;
    uint64_t weight_so_far; /* of the functions printed */
};

typedef void print_row_fn(struct top *top, size_t item);

/* Releases the ranking. */
static bool print_list(struct top *top, const char *key, const char *title, struct pk_ranking *ranking,
                       print_row_fn *print_row, struct pk_error *err) {
    bool ok = pk_ranking_finish(ranking, err);
    struct pk_title full_title = pk_ranking_title(title, ranking);
    pk_table_begin(top->p, key, full_title.text);
    for (size_t place = 0; ok && place < ranking->best.count; place++) {
        pk_table_row(top->p);
        print_row(top, pk_ranked(ranking, place));
    }
    pk_table_end(top->p);
    pk_ranking_deinit(ranking);
    return ok;
}

static bool wants(const struct top *top, enum pk_top_list list) {
    return top->opts->list == PK_TOP_ALL || top->opts->list == list;
}

/* If the user asked for only this list and it is empty, says why. */
static void explain_absence(const struct top *top, const struct pk_ranking *ranking, const char *reason) {
    if (top->opts->list != PK_TOP_ALL && ranking->n_offered == 0) pk_print_line(top->p, "%s", reason);
}

static void print_function(struct top *top, size_t item) {
    const pk_profile *profile = top->profile;
    const struct pk_function *function = &profile->functions.items[item];
    top->weight_so_far = pk_weight_sum(top->weight_so_far, function->weight);
    pk_print_share(top->p, "share", "Share", pk_share(function->weight, profile->weight));
    pk_print_share(top->p, NULL, "Sum", pk_share(top->weight_so_far, profile->weight));
    pk_print_count(top->p, "weight", "Weight", function->weight);
    pk_print_count(top->p, "inclusive_weight", profile->samples ? "With inlinees" : NULL,
                   function->inclusive_weight);
    pk_print_count(top->p, "max_count", "Max count", function->max_count);
    if (pk_profile_has_entry_counts(profile))
        pk_print_count(top->p, "entry_count", "Entries", function->entry_count);
    else
        pk_print_nothing(top->p, "entry_count", NULL);
    pk_print_hash(top->p, "hash", NULL, function->hash);
    pk_print_name(top->p, "function", "Function", function->name);
}

static uint64_t measure(const struct pk_function *function, enum pk_top_order order) {
    switch (order) {
    case PK_TOP_BY_INCLUSIVE_WEIGHT: return function->inclusive_weight;
    case PK_TOP_BY_MAX_COUNT: return function->max_count;
    case PK_TOP_BY_ENTRY_COUNT: return function->entry_count;
    default: return function->weight;
    }
}

static bool print_functions(struct top *top, struct pk_error *err) {
    struct pk_ranking ranking = {.limit = top->opts->limit};
    for (size_t i = 0; i < top->profile->functions.count; i++) {
        const struct pk_function *function = &top->profile->functions.items[i];
        if (function->inclusive_weight) pk_ranking_offer(&ranking, measure(function, top->opts->order), i);
    }
    return print_list(top, "functions", "Hottest functions", &ranking, print_function, err);
}

static void print_call(struct top *top, size_t item) {
    struct pk_profiled_call call = pk_call_row_named(&top->calls.rows.items[item], top->profile);
    pk_print_share(top->p, "share", "Share", pk_share(call.count, top->calls.count));
    pk_print_count(top->p, "count", "Calls", call.count);
    pk_print_call(top->p, &call, top->profile);
}

static void print_indirect_call(struct top *top, size_t item) {
    struct pk_profiled_call call = pk_call_row_named(&top->calls.rows.items[item], top->profile);
    pk_print_share(top->p, "share", "Share", pk_share(call.count, top->calls.indirect_count));
    pk_print_count(top->p, "count", "Calls", call.count);
    pk_print_share(top->p, "share_of_site", "Of site", pk_share(call.count, call.site_count));
    pk_print_call(top->p, &call, top->profile);
}

static bool print_calls(struct top *top, struct pk_error *err) {
    struct pk_ranking ranking = {.limit = top->opts->limit};
    for (size_t i = 0; top->profile->samples && i < top->calls.rows.count; i++)
        pk_ranking_offer(&ranking, top->calls.rows.items[i].count, i);
    explain_absence(top, &ranking,
                    top->profile->instr
                        ? "Instrumentation records only indirect calls, which have a list of their own."
                        : "The profile holds no calls.");
    return print_list(top, "calls", "Hottest call sites", &ranking, print_call, err);
}

static bool print_indirect_calls(struct top *top, struct pk_error *err) {
    struct pk_ranking ranking = {.limit = top->opts->limit};
    for (size_t i = 0; i < top->calls.rows.count; i++)
        if (top->calls.rows.items[i].is_indirect)
            pk_ranking_offer(&ranking, top->calls.rows.items[i].count, i);
    explain_absence(top, &ranking, "The profile holds no indirect calls.");
    return print_list(top, "indirect_calls", "Hottest indirect-call targets", &ranking, print_indirect_call,
                      err);
}

/* As in a text profile: "main:3 @ parse:2.1 @ lex". */
static void print_stack(const struct top *top, uint32_t frame, const char *key, const char *heading,
                        const struct pk_printer *name_settings) {
    const struct pk_frame *frames = top->stacks.items;
    uint32_t path[PK_STACKS_MAX_DEPTH];
    pk_stacks_path(&top->stacks, frame, path);
    struct pk_buffer text = {0};
    for (size_t i = 0; i < frames[frame].depth; i++) {
        if (i) {
            pk_put_char(&text, ':');
            pk_put_shown_site(&text, top->p, top->profile, frames[path[i]].site);
            pk_put_text(&text, " @ ");
        }
        pk_put_shown_name(&text, name_settings, pk_profile_name(top->profile, frames[path[i]].name));
    }
    pk_print_str(top->p, key, heading, pk_buffer_str(&text));
    pk_buffer_drop_scratch(top->p->out, &text);
}

static void print_context(struct top *top, size_t item) {
    uint64_t weight = top->stacks.items[item].weight;
    pk_print_share(top->p, "share", "Share", pk_share(weight, top->profile->weight));
    pk_print_count(top->p, "weight", "Weight", weight);
    print_stack(top, (uint32_t)item, "context", "Context", top->p);
    print_stack(top, (uint32_t)item, "context_symbol", NULL, &(struct pk_printer){.demangle = false});
}

static bool print_contexts(struct top *top, struct pk_error *err) {
    if (top->profile->samples && !pk_stacks_build(&top->stacks, top->profile, PK_STACKS_BY_SITE, err))
        return false;
    struct pk_ranking ranking = {.limit = top->opts->limit};
    for (size_t i = 0; i < top->stacks.count; i++) {
        const struct pk_frame *frame = &top->stacks.items[i];
        if (frame->depth > 1 && frame->weight) pk_ranking_offer(&ranking, frame->weight, i);
    }
    explain_absence(top, &ranking, "The profile holds neither calling contexts nor inlined functions.");
    return print_list(top, "contexts", "Hottest contexts", &ranking, print_context, err);
}

static void print_idle_function(struct top *top, size_t item) {
    const struct pk_idle_function *idle = &top->overview.never_ran.items[item];
    if (top->profile->instr)
        pk_print_count(top->p, "n_counters", "Counters", idle->n_counters);
    else
        pk_print_nothing(top->p, "n_counters", NULL);
    pk_print_name(top->p, "function", "Function", idle->name);
}

static bool print_never_ran(struct top *top, struct pk_error *err) {
    bool is_instr = top->profile->instr != NULL;
    struct pk_ranking ranking = {.limit = top->opts->limit};
    for (size_t i = 0; i < top->overview.never_ran.count; i++)
        pk_ranking_offer(&ranking, top->overview.never_ran.items[i].n_counters, i);
    explain_absence(top, &ranking,
                    is_instr ? "All its functions ran. A sparse merge drops those that did not."
                             : "All its functions have samples. Only a symbol list can name the others.");
    return print_list(top, "never_ran", is_instr ? "Largest functions that never ran" : "Never sampled",
                      &ranking, print_idle_function, err);
}

static void print_summary(const struct top *top) {
    const struct pk_overview *overview = &top->overview;
    pk_print_profile(top->p, top->profile);
    bool is_instr = top->profile->instr != NULL;
    pk_print_line(top->p, "Functions: %s %s, %s %s; %s hot, with a count of %s or more",
                  pk_grouped(overview->n_ran).text, is_instr ? "ran" : "sampled",
                  pk_grouped(overview->never_ran.count).text, is_instr ? "never ran" : "never sampled",
                  pk_grouped(overview->n_hot).text, pk_grouped(overview->thresholds.hot).text);
    pk_print_count(top->p, "n_ran", NULL, overview->n_ran);
    pk_print_count(top->p, "n_never_ran", NULL, overview->never_ran.count);
    pk_print_count(top->p, "n_hot", NULL, overview->n_hot);
    pk_print_count(top->p, "hot_count", NULL, overview->thresholds.hot);
    pk_print_count(top->p, "cold_count", NULL, overview->thresholds.cold);
}

static void print_findings(const struct top *top) {
    pk_table_begin(top->p, "warnings", NULL);
    for (enum pk_finding_kind kind = 0; kind < PK_N_FINDING_KINDS; kind++) {
        if (!top->overview.findings[kind].applies) continue;
        struct pk_buffer message = {0};
        pk_put_finding(&message, &top->overview, kind, top->p->demangle);
        pk_warn(top->opts->warner, PK_ERR_AMBIGUOUS, "%s: %.*s", top->profile->path,
                PK_STR_ARGS(pk_buffer_str(&message)));
        pk_table_row(top->p);
        pk_print_text(top->p, "id", NULL, pk_finding_id(kind));
        pk_print_str(top->p, "message", NULL, pk_buffer_str(&message));
        pk_buffer_drop_scratch(top->p->out, &message);
    }
    pk_table_end(top->p);
}

static bool (*const list_printers[])(struct top *top, struct pk_error *err) = {
    [PK_TOP_FUNCTIONS] = print_functions,     [PK_TOP_CALLS] = print_calls,
    [PK_TOP_INDIRECT] = print_indirect_calls, [PK_TOP_CONTEXTS] = print_contexts,
    [PK_TOP_NEVER_RAN] = print_never_ran,
};

static bool print_all(struct top *top, struct pk_error *err) {
    if (!pk_overview_build(&top->overview, top->profile, err)) return false;
    bool needs_calls = wants(top, PK_TOP_CALLS) || wants(top, PK_TOP_INDIRECT);
    if (needs_calls && !pk_call_rows_collect(&top->calls, top->profile, top->overview.thresholds, err))
        return false;
    pk_print_begin(top->p);
    print_summary(top);
    print_findings(top);
    bool ok = true;
    for (enum pk_top_list list = PK_TOP_FUNCTIONS; ok && list < PK_COUNT_OF(list_printers); list++)
        if (wants(top, list)) ok = list_printers[list](top, err);
    pk_print_end(top->p);
    return ok;
}

bool pk_print_top(struct pk_printer *p, const pk_profile *profile, const struct pk_top_opts *opts,
                  struct pk_error *err) {
    if (opts->order == PK_TOP_BY_ENTRY_COUNT && !pk_profile_has_entry_counts(profile))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: there are no entry counts to sort by; build with -mllvm -pgo-instrument-entry",
                       profile->path);
    struct top top = {.p = p, .profile = profile, .opts = opts};
    bool ok = print_all(&top, err);
    pk_overview_deinit(&top.overview);
    pk_vec_deinit(&top.calls.rows);
    pk_vec_deinit(&top.stacks);
    return ok;
}
