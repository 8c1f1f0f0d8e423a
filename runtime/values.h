/* Value profiles: keeping the tables in memory and the blocks in the file in step. All need the lock. */
#ifndef PK_RT_VALUES_H
#define PK_RT_VALUES_H

#include "counts.h"
#include "value_area.h"
#include "value_table.h"

#pragma GCC visibility push(hidden)

/* Takes the unsaved values out of the previous file, if any, and puts them in `next`. An empty view
 * leaves them in memory alone. */
void pk_rt_values_attach(struct pk_rt_view next);
/* The attached profile has moved in memory, or has a new area. */
void pk_rt_values_follow(struct pk_rt_view moved);
/* Stops using the file and leaves it as it is. */
void pk_rt_values_abandon(void);
/* In a forked child: forgets the parent's values and file. */
void pk_rt_values_disown(void);
/* Brings the file up to date. False if some values found no room. */
bool pk_rt_values_publish(void);
/* Makes the values that are in the file permanent. */
void pk_rt_values_commit(void);
/* As pk_rt_region_repeat_saved. */
void pk_rt_values_repeat_saved(void);
void pk_rt_values_reset(void);
/* The number of entries that a record's block should have room for. */
size_t pk_rt_values_demand(size_t record);

/* Adds hits. A null `value` is some target outside the module. */
void pk_rt_values_add(size_t record, uint32_t site, const uint64_t *value, uint64_t count);
/* After hits have taken an entry to its `next_sync`. */
void pk_rt_values_sync(struct pk_rt_function *function, struct pk_rt_entry *entry);
/* The same for an entry that has a mirror. The lock may be held lightly. */
void pk_rt_values_copy_count(struct pk_rt_entry *entry);
/* Whether this thread has interrupted a store to the file. It says so only once. */
bool pk_rt_values_call_off_store(void);

/* The size of all blocks without spare room. */
uint64_t pk_rt_values_export_size(enum pk_rt_share share);
/* Writes them in `size` bytes, which is at least their size without entries. Rare values go first. */
void pk_rt_values_export(enum pk_rt_share share, uint8_t *out, uint64_t size);
/* Marks what an export of the unsaved values held as permanent. */
void pk_rt_values_settle(void);

/* In value_hits.c: counts the hits that came while this thread held the lock, or before the start. */
void pk_rt_values_catch_up(void);
void pk_rt_values_drop_backlog(void);

#pragma GCC visibility pop
#endif
