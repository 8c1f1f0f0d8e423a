/* The seccomp filters that the program has installed, as far as the runtime has seen them. */
#ifndef PK_RT_FILTER_H
#define PK_RT_FILTER_H

#include "calls.h"
#include "process.h"

#ifdef PK_RT_SEES_CALLS

#include <linux/filter.h>

#pragma GCC visibility push(hidden)

struct pk_rt_filters {
    size_t n_steps;
    /* Each filter follows a step whose `k` is its length, and whose `code` says whether it spares the first
     * thread. This is as many as the kernel allows a thread. */
    struct sock_filter steps[32768];
};

/* These two need the process's lock. The first fails if there is no room. The second undoes it. */
bool pk_rt_filters_add(struct pk_rt_process *process, const struct sock_fprog *filter,
                       bool is_for_all_threads);
void pk_rt_filters_drop_last(struct pk_rt_process *process, const struct sock_fprog *filter);

/* Whether all that may apply to the calling thread let that very call through. */
bool pk_rt_filters_allow(const struct pk_rt_call *call);

#pragma GCC visibility pop
#endif
#endif
