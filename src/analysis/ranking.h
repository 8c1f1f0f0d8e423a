/* Picks the heaviest few of many items, in time linear in their number. Of equals, the first offered wins. */
#ifndef PK_ANALYSIS_RANKING_H
#define PK_ANALYSIS_RANKING_H

#include "base/error.h"
#include "base/sort.h"
#include "base/vec.h"

/* Set `limit`, where 0 is no limit, and zero the rest. */
struct pk_ranking {
    size_t limit;
    size_t n_offered;
    PK_VEC(struct pk_keyed) best; /* each weight inverted, and an item */
    bool is_full;                 /* then only a weight above `floor` can get in */
    uint64_t floor;
    bool out_of_memory;
};

void pk_ranking_add(struct pk_ranking *ranking, uint64_t weight, size_t item);

static inline void pk_ranking_offer(struct pk_ranking *ranking, uint64_t weight, size_t item) {
    ranking->n_offered++;
    if (!ranking->is_full || weight > ranking->floor) pk_ranking_add(ranking, weight, item);
}

/* Ranks by the size of a share or a change. */
void pk_ranking_offer_share(struct pk_ranking *ranking, double share, size_t item);

/* After this, `best.count` items are in order. Release the ranking whatever the result. */
bool pk_ranking_finish(struct pk_ranking *ranking, struct pk_error *err);

static inline size_t pk_ranked(const struct pk_ranking *ranking, size_t place) {
    return (size_t)ranking->best.items[place].value;
}

static inline void pk_ranking_deinit(struct pk_ranking *ranking) {
    pk_vec_deinit(&ranking->best);
}

#endif
