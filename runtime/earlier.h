/* What earlier runs have left under a name without %m. All need the lock. */
#ifndef PK_RT_EARLIER_H
#define PK_RT_EARLIER_H

#include "name.h"

#pragma GCC visibility push(hidden)

/* Drops it, including what running ones have counted so far. If a constructor may yet choose another name,
 * `is_tentative` keeps the name's own file in memory. */
void pk_rt_earlier_drop(const struct pk_rt_name *name, bool is_tentative);
/* These put such a file back, and let go of it. */
void pk_rt_earlier_restore(const struct pk_rt_name *name);
void pk_rt_earlier_forget(void);
/* Deletes the name's own file if it is empty, and only its inode tells it from that slot's. */
void pk_rt_earlier_make_way(const struct pk_rt_name *name, const struct stat *slot);

#pragma GCC visibility pop
#endif
