/* Numbers and counts the distinct pairs of addresses in a recording: its branches, or its ranges. */
#ifndef PK_GEN_EDGES_H
#define PK_GEN_EDGES_H

#include "gen/counts.h"

struct pk_edge {
    uint64_t from, to, count;
};

/* A zeroed struct is empty. */
struct pk_edges {
    PK_VEC(struct pk_edge) list;
    struct pk_map numbers; /* to a place in the list, plus one */
};

/* A new edge is added with count 0. PK_NO_ID when memory is out. */
static inline uint32_t pk_edges_number(struct pk_edges *edges, const struct pk_code *code, uint64_t from,
                                       uint64_t to) {
    uint64_t key = (uint64_t)pk_short_address(code, from) << 32 | pk_short_address(code, to);
    uint64_t number = pk_map_get(&edges->numbers, key);
    if (!number) {
        number = edges->list.count + 1;
        if (number == PK_NO_ID) return PK_NO_ID;
        if (!pk_vec_push(&edges->list, (struct pk_edge){from, to, 0})) return PK_NO_ID;
        if (!pk_map_put(&edges->numbers, key, number)) return PK_NO_ID;
    }
    return (uint32_t)(number - 1);
}

static inline void pk_edges_deinit(struct pk_edges *edges) {
    pk_vec_deinit(&edges->list);
    pk_map_deinit(&edges->numbers);
}

#endif
