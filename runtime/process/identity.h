/* Naming a process in a file, so that others can ask whether it lives. An identity is a process id, with the
 * namespace in which that has a meaning in the upper half. */
#ifndef PK_RT_IDENTITY_H
#define PK_RT_IDENTITY_H

#include "process.h"

#pragma GCC visibility push(hidden)

uint64_t pk_rt_identity(struct pk_rt_process *process);
/* The same in a new child, which may be in another namespace than its parent. */
uint64_t pk_rt_identity_of_child(struct pk_rt_process *process);
/* Whether it is of another namespace. */
bool pk_rt_identity_is_foreign(uint64_t identity);
/* A wrong yes costs only another file, so a process in another namespace counts as alive. */
bool pk_rt_identity_is_alive(uint64_t identity);

#pragma GCC visibility pop
#endif
