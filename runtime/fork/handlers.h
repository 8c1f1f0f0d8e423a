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

#pragma GCC visibility pop
#endif
