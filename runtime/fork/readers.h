/* Others in the process that read return addresses. */
#ifndef PK_RT_FORK_READERS_H
#define PK_RT_FORK_READERS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Whether there is one that a diverted return would harm. Only on x86-64. */
bool pk_rt_stack_has_readers(void);

#pragma GCC visibility pop
#endif
