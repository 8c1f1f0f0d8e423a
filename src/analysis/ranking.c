/* Candidates pile up until there are well over twice as many as wanted, and are then sorted and cut. */
#include "analysis/ranking.h"

#include <math.h>
#include <string.h>

enum {
    MIN_PILE = 256
};

static void sort_and_cut(struct pk_ranking *ranking) {
    if (!pk_sort_keyed(ranking->best.items, ranking->best.count)) ranking->out_of_memory = true;
    if (ranking->limit == 0 || ranking->best.count < ranking->limit) return;
    ranking->best.count = ranking->limit;
    ranking->is_full = true;
    ranking->floor = ~ranking->best.items[ranking->limit - 1].key;
}

void pk_ranking_add(struct pk_ranking *ranking, uint64_t weight, size_t item) {
    if (!pk_vec_push(&ranking->best, (struct pk_keyed){~weight, item})) ranking->out_of_memory = true;
    if (ranking->limit && ranking->best.count > MIN_PILE && ranking->best.count / 2 > ranking->limit)
        sort_and_cut(ranking);
}

void pk_ranking_offer_share(struct pk_ranking *ranking, double share, size_t item) {
    double size = fabs(share);
    uint64_t bits; // those of positive numbers are in the numbers' order
    memcpy(&bits, &size, sizeof bits);
    pk_ranking_offer(ranking, bits, item);
}

bool pk_ranking_finish(struct pk_ranking *ranking, struct pk_error *err) {
    sort_and_cut(ranking);
    if (ranking->out_of_memory) return pk_fail_nomem(err);
    return true;
}
