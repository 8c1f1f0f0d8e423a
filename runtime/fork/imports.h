/* Leading calls of the C library's _Fork, clone, prctl and syscall through the runtime. */
#ifndef PK_RT_FORK_IMPORTS_H
#define PK_RT_FORK_IMPORTS_H

#pragma GCC visibility push(hidden)

/* This module's calls, and if it was loaded at the start, those of all that were. */
void pk_rt_imports_redirect(void);

#pragma GCC visibility pop
#endif
