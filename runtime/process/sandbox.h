/* Noticing that the host has shut itself in since it started. */
#ifndef PK_RT_SANDBOX_H
#define PK_RT_SANDBOX_H

#include "process.h"

#pragma GCC visibility push(hidden)

/* For the moment before the program shuts itself in. These keep errno, and may be called in a module that has
 * not started. */
void pk_rt_sandbox_announce(enum pk_rt_confinement level);
void pk_rt_sandbox_announce_filter(const struct sock_fprog *filter);
void pk_rt_sandbox_announce_strict_mode(void);

void pk_rt_sandbox_start(void);
enum pk_rt_confinement pk_rt_sandbox_level(void);
/* The same, for modules that ask one after another. The first fills in `now`, which starts zeroed. */
enum pk_rt_confinement pk_rt_sandbox_level_in(struct pk_rt_surroundings *now);
/* Whether the level is known to be PK_RT_CONFINED. This makes no system call. */
bool pk_rt_sandbox_is_announced(void);
/* Whether the user has said at the start that it will be. */
bool pk_rt_sandbox_is_expected(void);

#pragma GCC visibility pop
#endif
