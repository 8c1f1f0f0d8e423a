/* An increment is often three instructions: a load, an addition and a store. If the counter changes between
 * them, the store puts the old count back, into whatever pages are there by then. */
#ifndef PK_RT_INCREMENTS_H
#define PK_RT_INCREMENTS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Whether one of this module's may be half done: in another thread, or under a signal's handler. */
bool pk_rt_increments_may_be_pending(void);
/* The same, even if it will never be finished. */
bool pk_rt_increments_may_be_unfinished(void);
/* For start-up, which no handler has called, and for the exit, which returns to none. */
void pk_rt_increments_overlook_handlers(bool should);

#pragma GCC visibility pop
#endif
