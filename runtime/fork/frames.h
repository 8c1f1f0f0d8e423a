/* Keeping the counters of functions that are open across a fork consistent. All need the lock. */
#ifndef PK_RT_FORK_FRAMES_H
#define PK_RT_FORK_FRAMES_H

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

/* Whether this module's kind of instrumentation needs any of this. */
bool pk_rt_frames_are_followed(void);
/* Whether no fork has found a function of this module open, so that a child has nothing to do. */
bool pk_rt_frames_are_idle(void);
/* Whether the counter at that offset is of a function that some fork has found open. */
bool pk_rt_frames_have_counter(size_t at);
/* Gets the memory that marking needs, ahead of a sandbox. */
void pk_rt_frames_reserve(void);
/* Before a fork. False if the counters will add up only in a child that inherits them all. */
bool pk_rt_frames_mark(bool is_on_stack);
/* In the child. `is_durable` if its counts are kept however it ends. */
void pk_rt_frames_enter_child(bool is_durable);
/* In a child whose counts have to add up without those of its relatives from now on. */
void pk_rt_frames_stand_alone(void);
/* After the counters have been reset. */
void pk_rt_frames_reset(void);
/* For the functions that a child has clearly gone on in without a return. It makes no system call, and needs
 * little stack. */
void pk_rt_frames_notice_jumps(void);
/* Before the last write. It also takes in the less clear cases. */
void pk_rt_frames_finish(void);
/* Before a library is unloaded. */
void pk_rt_frames_stop(void);

#pragma GCC visibility pop
#endif
