/* For a child that starts with all its parent's counts, as under LLVM's runtime. All need the lock. */
#ifndef PK_RT_FORK_INHERITANCE_H
#define PK_RT_FORK_INHERITANCE_H

#include "../name.h"

#pragma GCC visibility push(hidden)

/* Before the fork. False if there is no memory. */
bool pk_rt_inheritance_prepare(void);
void pk_rt_inheritance_in_parent(void);
/* In the child, whose counters are private and zero by now. */
void pk_rt_inheritance_accept(void);
/* Before the child's counts are written under the name that its parent had. */
void pk_rt_inheritance_settle(const struct pk_rt_name *name);
/* From now on nothing is given back. */
void pk_rt_inheritance_keep(void);

#pragma GCC visibility pop
#endif
