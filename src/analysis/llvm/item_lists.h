/* The form of memberships in which each item lists its groups. Each function does that part of its namesake
 * in memberships.h. The first two need the groups' number and sizes filled in. */
#ifndef PK_ANALYSIS_LLVM_ITEM_LISTS_H
#define PK_ANALYSIS_LLVM_ITEM_LISTS_H

#include "analysis/llvm/groups.h"

bool pk_item_lists_of_groups(struct pk_memberships *made, const struct pk_partition_group *groups);
/* A group is dropped if its new number is not below the number of groups. */
bool pk_item_lists_of_part(struct pk_memberships *made, const uint32_t *new_numbers,
                           const struct pk_memberships *whole, const pk_item_bits *chosen);
void pk_item_lists_recount(const struct pk_memberships *m, const pk_item_bits *before,
                           const pk_item_bits *now, uint32_t *counts);
void pk_item_lists_sum(const struct pk_memberships *m, const pk_item_bits *on_right,
                       const struct pk_gains *group_gains, float *item_gains);

#endif
