/* Leading calls of the C library's _Fork, clone, prctl, syscall and _exit through the runtime. */
#ifndef PK_RT_FORK_IMPORTS_H
#define PK_RT_FORK_IMPORTS_H

#pragma GCC visibility push(hidden)

/* This module's calls, and if it was loaded at the start, those of all that were. `before_exit` is only for
 * its own calls of _exit and _Exit, and may be NULL. */
void pk_rt_imports_redirect(void (*before_exit)(void));

#pragma GCC visibility pop
#endif
