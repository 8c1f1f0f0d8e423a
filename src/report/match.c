#include "report/match.h"

#include "base/str.h"
#include "report/explain.h"

static const struct {
    const char *weight_key, *share_key, *heading;
} outcomes[PK_MATCH_OUTCOMES] = {
    [PK_MATCH_KEPT] = {"kept_weight", "kept_share", "Kept"},
    [PK_MATCH_MOVED] = {"moved_weight", "moved_share", "Moved"},
    [PK_MATCH_INFERRED] = {"inferred_weight", "inferred_share", "Inferred"},
    [PK_MATCH_DROPPED] = {"dropped_weight", "dropped_share", "Dropped"},
};

static void print_weights(struct pk_printer *p, const uint64_t *weights, uint64_t whole) {
    for (unsigned i = 0; i < PK_MATCH_OUTCOMES; i++) {
        pk_print_count(p, outcomes[i].weight_key, NULL, weights[i]);
        pk_print_share(p, outcomes[i].share_key, outcomes[i].heading, pk_share(weights[i], whole));
    }
}

void pk_print_renaming(struct pk_printer *p, struct pk_str name, struct pk_str new_name, bool shows_both) {
    if (new_name.len) {
        pk_print_name(p, "new_function", NULL, new_name);
    } else {
        pk_print_nothing(p, "new_function", NULL);
        pk_print_nothing(p, "new_function_symbol", NULL);
    }
    if (p->as_json) return;
    struct pk_buffer names = {0};
    pk_put_shown_name(&names, p, name);
    if (shows_both) {
        pk_put_text(&names, " -> ");
        pk_put_shown_name(&names, p, new_name);
    }
    pk_print_str(p, NULL, "Function", pk_buffer_str(&names));
    pk_buffer_drop_scratch(p->out, &names);
}

static void print_function(struct pk_printer *p, const struct pk_matched_function *function, uint64_t whole) {
    pk_table_row(p);
    print_weights(p, function->weights, whole);
    pk_print_name(p, "function", NULL, function->name);
    pk_print_renaming(p, function->name, function->new_name, function->new_name.len != 0);
}

void pk_print_match(struct pk_printer *p, const pk_match *match, const char *output_path, unsigned limit) {
    const struct pk_match_totals *totals = pk_match_get_totals(match);
    double percents[PK_MATCH_OUTCOMES];
    for (unsigned i = 0; i < PK_MATCH_OUTCOMES; i++)
        percents[i] = 100 * pk_share(totals->weights[i], totals->weight);
    pk_print_begin(p);
    pk_print_line(p, "%s: of the weight, %.2f%% was kept, %.2f%% moved, %.2f%% inferred and %.2f%% dropped",
                  output_path, percents[PK_MATCH_KEPT], percents[PK_MATCH_MOVED], percents[PK_MATCH_INFERRED],
                  percents[PK_MATCH_DROPPED]);
    pk_print_text(p, "output", NULL, output_path);
    pk_print_count(p, "weight", NULL, totals->weight);
    print_weights(p, totals->weights, totals->weight);

    size_t n_changed = pk_match_function_count(match), n_shown = limit ? PK_MIN(n_changed, limit) : n_changed;
    struct pk_ranking shown = {.n_offered = n_changed, .best.count = n_shown};
    struct pk_title title = pk_ranking_title("Functions that changed", &shown);
    pk_print_count(p, "n_changed", NULL, n_changed);
    pk_table_begin(p, "changed", title.text);
    for (size_t i = 0; i < n_shown; i++) print_function(p, pk_match_function_at(match, i), totals->weight);
    pk_table_end(p);
    pk_print_end(p);
}
