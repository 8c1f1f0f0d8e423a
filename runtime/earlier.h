/* The own file of a name without %m, and what earlier runs have left under that name. All need the lock. */
#ifndef PK_RT_EARLIER_H
#define PK_RT_EARLIER_H

#include "name.h"

#pragma GCC visibility push(hidden)

/* Drops the earlier counts, including what running processes have counted so far. If a constructor may yet
 * choose another name, `is_tentative` keeps the file's old content in memory. */
void pk_rt_earlier_drop(const struct pk_rt_name *name, bool is_tentative);
/* Lets go of that content. */
void pk_rt_earlier_forget(void);

/* Makes the file if there is none, as LLVM's runtime does: the program may lose the right to, and a script
 * may name the file after a crash. So idle slots without it are strays, of a profile that the user has
 * removed. */
void pk_rt_earlier_make_file(const struct pk_rt_name *name, bool is_starting);
bool pk_rt_earlier_has_made_file(void);
/* In a forked child, which leaves that file to its parent. */
void pk_rt_earlier_disown(void);

/* For a name that this module gives up: undoes the making of its file, and puts back content that was kept.
 */
void pk_rt_earlier_restore(const struct pk_rt_name *name, bool has_slot);
/* Deletes the file if it is empty, and has the other's mode and owner. */
void pk_rt_earlier_make_way(const struct pk_rt_name *name, const struct stat *other);

#pragma GCC visibility pop
#endif
