/* The seccomp filters that the program has installed, as far as the runtime has seen them. */
#ifndef PK_RT_FILTER_H
#define PK_RT_FILTER_H

#include "calls.h"
#include "process.h"

#ifdef PK_RT_SEES_CALLS

#include <linux/filter.h>

#pragma GCC visibility push(hidden)

/* Whether a filter lets that very call through. */
bool pk_rt_filter_allows(const struct sock_fprog *filter, const struct pk_rt_call *call);

/* Needs the process's lock. False if there is no room. */
bool pk_rt_filters_add(struct pk_rt_process *process, const struct sock_fprog *filter);
/* Asks all that have been added. Some may not bind the calling thread, but there is no telling which. */
bool pk_rt_filters_allow(const struct pk_rt_call *call);

#pragma GCC visibility pop
#endif
#endif
