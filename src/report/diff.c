/* `diff`: how far two profiles are apart, then a list for each kind of change. */
#include "analysis/diff.h"

#include "report/explain.h"

enum {
    HASH_CHANGED = PK_CHANGE_NONE, /* functions that did not change get no list, so this one has the place */
    N_LISTS = PK_CHANGE_VANISHED + 1
};

static const struct {
    const char *key, *count_key, *title;
} lists[N_LISTS] = {
    [HASH_CHANGED] = {"hash_changed", "n_hash_changed", "Changed its hash"},
    [PK_CHANGE_GREW] = {"grew", "n_grew", "Grew"},
    [PK_CHANGE_SHRANK] = {"shrank", "n_shrank", "Shrank"},
    [PK_CHANGE_APPEARED] = {"appeared", "n_appeared", "Appeared"},
    [PK_CHANGE_VANISHED] = {"vanished", "n_vanished", "Vanished"},
};

static void print_change(struct pk_printer *p, const pk_diff *diff, const struct pk_change *change) {
    pk_table_row(p);
    pk_print_change(p, "change", "Change", change->share_change);
    pk_print_share(p, "old_share", "Old", pk_function_share(change->before, diff->before));
    pk_print_share(p, "new_share", "New", pk_function_share(change->after, diff->after));
    pk_print_count(p, "old_weight", "Old weight", change->before ? change->before->weight : 0);
    pk_print_count(p, "new_weight", "New weight", change->after ? change->after->weight : 0);
    pk_print_hash(p, "old_hash", NULL, change->before ? change->before->hash : 0);
    pk_print_hash(p, "new_hash", NULL, change->after ? change->after->hash : 0);
    pk_print_name(p, "function", "Function", pk_change_name(change));
}

static void print_side(struct pk_printer *p, const char *key, const pk_profile *profile) {
    if (p->as_json) pk_json_begin_object(pk_json_key(&p->json, key));
    pk_print_profile(p, profile);
    if (p->as_json) pk_json_end_object(&p->json);
}

static void print_lists(struct pk_printer *p, const pk_diff *diff, const struct pk_ranking *rankings) {
    pk_print_begin(p);
    print_side(p, "old", diff->before);
    print_side(p, "new", diff->after);
    pk_print_line(p, "Distance: %.2f%% of the weight moved, or is in functions whose hash changed",
                  100 * diff->distance);
    pk_print_share(p, "distance", NULL, diff->distance);
    for (size_t list = 0; list < N_LISTS; list++) {
        const struct pk_ranking *ranking = &rankings[list];
        struct pk_title title = pk_ranking_title(lists[list].title, ranking);
        pk_print_count(p, lists[list].count_key, NULL, ranking->n_offered);
        pk_table_begin(p, lists[list].key, title.text);
        for (size_t place = 0; place < ranking->best.count; place++)
            print_change(p, diff, &diff->changes.items[pk_ranked(ranking, place)]);
        pk_table_end(p);
    }
    pk_print_end(p);
}

bool pk_print_diff(struct pk_printer *p, const pk_diff *diff, unsigned limit, struct pk_error *err) {
    struct pk_ranking rankings[N_LISTS];
    for (size_t list = 0; list < N_LISTS; list++) rankings[list] = (struct pk_ranking){.limit = limit};
    for (size_t i = 0; i < diff->changes.count; i++) {
        const struct pk_change *change = &diff->changes.items[i];
        if (change->kind != PK_CHANGE_NONE)
            pk_ranking_offer_share(&rankings[change->kind], change->share_change, i);
        if (change->hash_changed) pk_ranking_offer(&rankings[HASH_CHANGED], change->before->weight, i);
    }
    bool ok = true;
    for (size_t list = 0; list < N_LISTS; list++) ok &= pk_ranking_finish(&rankings[list], err);
    if (ok) print_lists(p, diff, rankings);
    for (size_t list = 0; list < N_LISTS; list++) pk_ranking_deinit(&rankings[list]);
    return ok;
}
