/* Surviving a mapped file that is truncated, or that runs out of disk. */
#ifndef PK_RT_BUS_ERROR_H
#define PK_RT_BUS_ERROR_H

#include "process.h"

#pragma GCC visibility push(hidden)

/* From now on some module handles SIGBUS, and passes the host's own signals on. */
void pk_rt_bus_errors_expect(void);
/* Makes that this module, if it safely can be. */
void pk_rt_bus_errors_handle(void);
/* Before this module is unloaded. `next` may be NULL. */
void pk_rt_bus_errors_pass_on(const struct pk_rt_member *next);

#pragma GCC visibility pop
#endif
