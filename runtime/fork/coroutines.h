/* Keeping the counters of functions that are suspended at a fork consistent. All need the lock. */
#ifndef PK_RT_FORK_COROUTINES_H
#define PK_RT_FORK_COROUTINES_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Before a fork whose child will count from zero. */
void pk_rt_coroutines_mark(void);
/* In such a child. `is_durable` if its counts are kept however it ends. */
void pk_rt_coroutines_enter_child(bool is_durable);
/* In a child whose counts have to add up without those of its relatives from now on. */
void pk_rt_coroutines_stand_alone(void);
/* Before counts are written. Unless it has to add some, it makes no system call, and needs little stack. */
void pk_rt_coroutines_notice(void);
/* After a reset, in any other child, and before a library is unloaded. */
void pk_rt_coroutines_forget(void);

#pragma GCC visibility pop
#endif
