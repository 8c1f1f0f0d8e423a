/* Which items of a range are in which groups. Items go in blocks of 16, with a bit for each, and a block
 * lists the groups that have a member in it. Neighbours share most of their groups, so one vector addition
 * does the work of several, while each item's sum keeps the order of its terms. Where
 * neighbours share too little for that, each item lists its own groups instead. */
#ifndef PK_ANALYSIS_LLVM_MEMBERSHIPS_H
#define PK_ANALYSIS_LLVM_MEMBERSHIPS_H

#include "analysis/llvm/groups.h"
#include "base/arena.h"
#include "base/cpu.h"

/* What is looked up about eight items at a time. */
struct pk_bit_tables {
    _Alignas(32) uint32_t lanes[256][8]; /* all ones for each bit that is set */
    uint8_t counts[256];
    uint8_t packed[256][256]; /* the bits of the second index that the first selects, moved down together */
};

/* One thread's memory for making memberships. */
struct pk_block_maker {
    const struct pk_bit_tables *tables;
    uint32_t *new_numbers;   /* by old group */
    uint32_t *items;         /* by new group: the bits of the block under way, and above them of the next */
    bool *is_chunk_used;     /* for each run of new groups, so that a sparse block is quick to finish */
    uint32_t dropped_number; /* which is beyond every run */
};

static inline size_t pk_block_count(uint32_t n_items) {
    return ((size_t)n_items + PK_BLOCK_ITEMS - 1) / PK_BLOCK_ITEMS;
}

void pk_bit_tables_init(struct pk_bit_tables *tables);

/* These three return false when memory is out. Release the memberships even then. */
bool pk_block_maker_init(struct pk_block_maker *maker, const struct pk_bit_tables *tables, uint32_t n_groups,
                         struct pk_arena *arena);
/* It overwrites the array of groups. */
bool pk_memberships_of_groups(struct pk_memberships *made, struct pk_partition_group *groups,
                              uint32_t n_groups, uint32_t n_items);
/* Of the `n_items` chosen items, of which each group has as many as `group_sizes` says. If no group is kept,
 * the result is of no other use. */
bool pk_memberships_of_part(struct pk_memberships *made, struct pk_block_maker *maker,
                            const struct pk_memberships *whole, const pk_item_bits *chosen, uint32_t n_items,
                            const uint32_t *group_sizes);
void pk_memberships_deinit(struct pk_memberships *m);

/* Turns each group's count of its members in the set `before` into that of those in `now`. */
void pk_memberships_recount(enum pk_cpu_level level, const struct pk_memberships *m,
                            const pk_item_bits *before, const pk_item_bits *now, uint32_t *counts);
/* Adds up what each item gains by leaving its side, over its groups in rising order. It may fill whole
 * blocks. */
void pk_memberships_sum(enum pk_cpu_level level, const struct pk_memberships *m,
                        const struct pk_bit_tables *tables, const pk_item_bits *on_right,
                        const struct pk_gains *group_gains, float *item_gains);

#endif
