/* Counting into a slot: moving the counters, the bitmap and the values between memory and a claimed file,
 * together. All but pk_rt_output_rescue need the lock. */
#ifndef PK_RT_OUTPUT_H
#define PK_RT_OUTPUT_H

#include "pool.h"

#pragma GCC visibility push(hidden)

/* The present claim, or NULL. */
const struct pk_rt_claim *pk_rt_output_claim(void);

/* Claims a slot and moves the unsaved counts there. On failure nothing changes; see pk_rt_pool_claim. */
bool pk_rt_output_attach(const struct pk_rt_name *name, enum pk_rt_slot_choice choice, bool may_map);
/* Takes the unsaved counts back into private memory, and gives up the claim. A file that is left blank is
 * deleted, unless `keeps_file`. */
void pk_rt_output_detach(bool keeps_file);
/* The same, but keeps the claim. After resuming, counters reach the file only when committed. */
void pk_rt_output_pause(void);
void pk_rt_output_resume(void);

/* Completes the claimed file. With `is_final`, nobody will ask again which counts are permanent. */
void pk_rt_output_commit(bool may_open_files, bool is_final);
/* Makes the counters that are only in memory permanent in the claimed file. */
void pk_rt_output_secure(void);
/* Gives the claimed file the name's own path, if no other file has it. */
bool pk_rt_output_rename(const struct pk_rt_name *name);
/* Renames the claimed file to the first absent slot, where the next sweep is sure to look. */
void pk_rt_output_move_up(const struct pk_rt_name *name);
/* At exit: makes the claimed file itself the name's finished file, if that takes no more room than a compact
 * copy. False if the claim stays as it was. Pass `written` if the process may count or ask for its counts
 * afterwards. */
bool pk_rt_output_hand_over(const struct pk_rt_name *name, struct pk_rt_written *written);
/* Gives up the claim and leaves the file as it is. */
void pk_rt_output_abandon(void);

/* Before a fork: has a slot ready for the child, the last child's if that has ended. Fails as
 * pk_rt_pool_claim. */
bool pk_rt_output_prepare_spare(struct pk_rt_name *name, struct pk_rt_fork *fork);
bool pk_rt_output_has_spare(void);
/* Leaves `user` unset if a child needs more than that slot's pages in place of the parent's. */
void pk_rt_output_describe_spare(struct pk_rt_handover *handover);
/* In the child, after pk_rt_output_disown. After a handover it touches no page of the file. */
void pk_rt_output_take_spare(bool is_handed_over);
/* Lets others, and this process's own sweep, have that slot once its child has ended. */
void pk_rt_output_drop_spare(void);
/* In a forked child: forgets the parent's counts and claim. Mapped counters stay shared with the parent. */
void pk_rt_output_disown(void);

/* If a signal has interrupted the store of a value's count, maps the file elsewhere, so that the store goes
 * to scratch memory whatever happens to the file first. */
void pk_rt_output_evade_store(void);

/* For a signal handler: if the address is in a mapped file, puts private memory in place of all of that. */
bool pk_rt_output_rescue(const void *address);
/* Gives up a claim whose file was rescued. With `may_open_files`, first rescues one that was written over. */
void pk_rt_output_recover(bool may_open_files);

#pragma GCC visibility pop
#endif
