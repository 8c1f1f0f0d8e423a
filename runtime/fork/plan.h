/* Choosing where this module's counts go in a child, and making it so. All need the lock. */
#ifndef PK_RT_FORK_PLAN_H
#define PK_RT_FORK_PLAN_H

#include "../process/process.h"

#pragma GCC visibility push(hidden)

/* These three are for struct pk_rt_member. */
void pk_rt_plan_before_fork(struct pk_rt_fork *fork, struct pk_rt_seat *seat);
void pk_rt_plan_in_parent(void);
void pk_rt_plan_in_child(bool is_handed_over);
/* For one that is forked after the profile was finished. Its counts are not kept. */
void pk_rt_plan_in_late_child(void);
/* For a child that skipped the fork handlers, as after a raw clone, when it first calls the runtime. */
void pk_rt_plan_in_unannounced_child(void);

#pragma GCC visibility pop
#endif
