/* Noticing that the host has shut itself in since it started. */
#ifndef PK_RT_SANDBOX_H
#define PK_RT_SANDBOX_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

void pk_rt_sandbox_start(void);
/* If so, paths may mean something else and a system call may be fatal: use only what is already mapped. */
bool pk_rt_sandbox_is_entered(void);
/* The part of that answer which takes no system call. */
bool pk_rt_sandbox_is_announced(void);
/* Whether the user has said at the start that there will be one. */
bool pk_rt_sandbox_is_expected(void);

#pragma GCC visibility pop
#endif
