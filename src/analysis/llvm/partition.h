/* Balanced partitioning: orders items so that the members of each group end up near one another. */
#ifndef PK_ANALYSIS_LLVM_PARTITION_H
#define PK_ANALYSIS_LLVM_PARTITION_H

#include "analysis/llvm/memberships.h"

/* Items and groups must each be fewer. */
#define PK_PARTITION_MAX (UINT32_C(1) << 31)

/* Fills `items` with the numbers below `n_items`, in their new order. The rising order is the first guess,
 * and decides ties. The result is the same for any `n_threads`, where 0 is one for each processor. It
 * overwrites `groups`, and releases `lists`, which holds the groups' items, as soon as it has read them.
 * False when memory is out. */
bool pk_partition_order(uint32_t *items, uint32_t n_items, struct pk_partition_group *groups,
                        uint32_t n_groups, struct pk_arena *lists, unsigned n_threads);

#endif
