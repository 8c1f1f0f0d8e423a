/* The own file of a name without %m, and what earlier runs have left under that name. All need the lock. */
#ifndef PK_RT_EARLIER_H
#define PK_RT_EARLIER_H

#include "name.h"

#pragma GCC visibility push(hidden)

/* Drops it, including what running ones have counted so far. If a constructor may yet choose another name,
 * `is_tentative` keeps the name's own file in memory. */
void pk_rt_earlier_drop(const struct pk_rt_name *name, bool is_tentative);
/* Makes the name's own file if there is none, as LLVM's runtime does: the program may lose the right to, and
 * a script may name the file after a crash. So slots without it are strays, of a profile that the user has
 * removed. */
void pk_rt_earlier_make_file(const struct pk_rt_name *name, bool is_starting);
bool pk_rt_earlier_has_made_file(void);
/* In a forked child, which leaves that file to its parent. */
void pk_rt_earlier_disown(void);
/* Deletes that file, if it is still empty. */
void pk_rt_earlier_unmake_file(const struct pk_rt_name *name);
/* The same for a name that is given up, and puts a kept file back. */
void pk_rt_earlier_restore(const struct pk_rt_name *name);
/* Lets go of a kept one. */
void pk_rt_earlier_forget(void);
/* Deletes the name's own file if it is empty, and only its inode tells it from that slot's, if one is given.
 */
void pk_rt_earlier_make_way(const struct pk_rt_name *name, const struct stat *slot);

#pragma GCC visibility pop
#endif
