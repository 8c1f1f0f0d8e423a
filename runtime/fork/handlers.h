/* The fork handlers of the whole process, which run those of its modules. */
#ifndef PK_RT_FORK_HANDLERS_H
#define PK_RT_FORK_HANDLERS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Gives them to pthread_atfork. */
bool pk_rt_fork_register(void);
/* These keep errno. When pairs of calls nest, only the first of each kind has an effect. */
void pk_rt_fork_begin(void);
void pk_rt_fork_end(bool is_child);
/* In a child whose own handlers call the runtime before ours have run, runs those now. False if this may be
 * such a child, and there is no telling. */
bool pk_rt_fork_catch_up(void);
/* After the C library has dropped this module's handlers: ends a fork that they have left open, and waits
 * until no thread is in them. */
void pk_rt_fork_retire(void);

#pragma GCC visibility pop
#endif
