/* The groups of a range of items, in either of the two forms that memberships.h describes. */
#ifndef PK_ANALYSIS_LLVM_GROUPS_H
#define PK_ANALYSIS_LLVM_GROUPS_H

#include "profkit/base.h"

enum {
    PK_BLOCK_ITEMS = 16
};

/* Distinct items, in any order. If its list starts where that of the group before does, the shared
 * part is read only once. */
struct pk_partition_group {
    const uint32_t *items;
    uint32_t n_items;
};

/* A set of the items of one block. An array of them is a set of the items of a range. */
typedef uint16_t pk_item_bits;

/* Packed, as reading these is most of the work. */
struct __attribute__((packed)) pk_block_members {
    uint32_t group;
    uint8_t low_items, high_items;
};

/* It has only the groups that a move can change: those with more than one of the items, but not all. A zeroed
 * struct is empty. */
struct pk_memberships {
    uint32_t n_items, n_groups;
    uint32_t *group_sizes;
    struct pk_block_members *members; /* by block, then by group */
    size_t *block_starts;             /* in `members`, and then their end */
    uint32_t *lists;                  /* if not NULL, in place of the last two: groups by item, each rising */
    size_t *list_starts;
};

/* What one member of a group gains by leaving the left side, and the right. */
struct pk_gains {
    float leaving[2];
};

static inline uint64_t pk_member_count(const struct pk_memberships *m) {
    uint64_t n = 0;
    for (uint32_t g = 0; g < m->n_groups; g++) n += m->group_sizes[g];
    return n;
}

#endif
