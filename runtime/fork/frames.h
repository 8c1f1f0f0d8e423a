/* Keeping the counters of functions that are open across a fork consistent. All need the lock. */
#ifndef PK_RT_FORK_FRAMES_H
#define PK_RT_FORK_FRAMES_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Gets the memory that marking needs, ahead of a sandbox. */
void pk_rt_frames_reserve(void);
/* Before a fork. False if the counters will add up only in a child that inherits them all. */
bool pk_rt_frames_mark(void);
/* In the child. `is_durable` if its counts are kept however it ends. */
void pk_rt_frames_enter_child(bool is_durable);
/* Before the last write. */
void pk_rt_frames_finish(void);
/* Before a library is unloaded. */
void pk_rt_frames_stop(void);

#pragma GCC visibility pop
#endif
