#include "analysis/llvm/item_lists.h"

#include <stdlib.h>

#include "base/num.h"

enum {
    LANES = 4 // sums that advance together, since each addition waits for the one before it
};

static unsigned has(const pk_item_bits *set, uint32_t item) {
    return set[item / PK_BLOCK_ITEMS] >> item % PK_BLOCK_ITEMS & 1;
}

/* Both arrays have one to spare. */
static bool make_room(struct pk_memberships *made) {
    uint64_t n = pk_member_count(made);
    if (n < SIZE_MAX / sizeof *made->lists) made->lists = malloc((n + 1) * sizeof *made->lists);
    made->list_starts = calloc((size_t)made->n_items + 2, sizeof *made->list_starts);
    return made->lists && made->list_starts;
}

bool pk_item_lists_of_groups(struct pk_memberships *made, const struct pk_partition_group *groups) {
    if (!make_room(made)) return false;
    // Each list's start is first in the place of the next one's, and moves on to the list's end.
    size_t *next = made->list_starts + 1;
    for (uint32_t g = 0; g < made->n_groups; g++)
        for (uint32_t i = 0; i < groups[g].n_items; i++) next[groups[g].items[i] + 1]++;
    for (uint32_t item = 0; item < made->n_items; item++) next[item + 1] += next[item];
    for (uint32_t g = 0; g < made->n_groups; g++)
        for (uint32_t i = 0; i < groups[g].n_items; i++) made->lists[next[groups[g].items[i]]++] = g;
    return true;
}

bool pk_item_lists_of_part(struct pk_memberships *made, const uint32_t *new_numbers,
                           const struct pk_memberships *whole, const pk_item_bits *chosen) {
    if (!make_room(made)) return false;
    uint32_t n_groups = made->n_groups, *lists = made->lists;
    size_t n_listed = 0, *next_start = made->list_starts + 1;
    for (uint32_t item = 0; item < whole->n_items; item++) {
        if (!has(chosen, item)) continue;
        for (size_t i = whole->list_starts[item], end = whole->list_starts[item + 1]; i < end; i++) {
            uint32_t group = lists[n_listed] = new_numbers[whole->lists[i]];
            n_listed += group < n_groups;
        }
        *next_start++ = n_listed;
    }
    return true;
}

void pk_item_lists_recount(const struct pk_memberships *m, const pk_item_bits *before,
                           const pk_item_bits *now, uint32_t *counts) {
    const uint32_t *lists = m->lists;
    for (uint32_t item = 0; item < m->n_items; item++) {
        uint32_t change = has(now, item) - has(before, item);
        if (!change) continue;
#pragma GCC unroll 4
        for (size_t i = m->list_starts[item], end = m->list_starts[item + 1]; i < end; i++)
            counts[lists[i]] += change;
    }
}

/* An item's sum so far. */
struct lane {
    const uint32_t *next, *end;
    const char *gains; /* the first group's, for the item's side */
    float sum;
    uint32_t item;
};

static struct lane start_lane(const struct pk_memberships *m, const pk_item_bits *on_right,
                              const struct pk_gains *group_gains, uint32_t item) {
    return (struct lane){m->lists + m->list_starts[item], m->lists + m->list_starts[item + 1],
                         (const char *)group_gains + has(on_right, item) * sizeof(float), 0, item};
}

static PK_ALWAYS_INLINE void advance(struct lane *lanes, unsigned n_lanes, ptrdiff_t n_groups) {
    float sums[LANES];
#pragma GCC unroll 4
    for (unsigned l = 0; l < n_lanes; l++) sums[l] = lanes[l].sum;
    for (ptrdiff_t i = 0; i < n_groups; i++) {
#pragma GCC unroll 4
        for (unsigned l = 0; l < n_lanes; l++)
            sums[l] += *(const float *)(lanes[l].gains + lanes[l].next[i] * sizeof(struct pk_gains));
    }
#pragma GCC unroll 4
    for (unsigned l = 0; l < n_lanes; l++) {
        lanes[l].sum = sums[l];
        lanes[l].next += n_groups;
    }
}

/* A lane takes the next item as soon as it is done. */
void pk_item_lists_sum(const struct pk_memberships *m, const pk_item_bits *on_right,
                       const struct pk_gains *group_gains, float *item_gains) {
    struct lane lanes[LANES];
    unsigned n_lanes = PK_MIN(m->n_items, LANES);
    for (unsigned l = 0; l < n_lanes; l++) lanes[l] = start_lane(m, on_right, group_gains, l);
    for (uint32_t item = n_lanes; item < m->n_items; item++) {
        struct lane *shortest = lanes;
#pragma GCC unroll 4
        for (struct lane *lane = lanes + 1; lane < lanes + LANES; lane++)
            shortest = lane->end - lane->next < shortest->end - shortest->next ? lane : shortest;
        advance(lanes, LANES, shortest->end - shortest->next);
        item_gains[shortest->item] = shortest->sum;
        *shortest = start_lane(m, on_right, group_gains, item);
    }
    for (struct lane *lane = lanes; lane < lanes + n_lanes; lane++) {
        advance(lane, 1, lane->end - lane->next);
        item_gains[lane->item] = lane->sum;
    }
}
