/* Running the fork handlers around this module's calls of _Fork and clone, which skip them. */
#ifndef PK_RT_FORK_IMPORTS_H
#define PK_RT_FORK_IMPORTS_H

#pragma GCC visibility push(hidden)

void pk_rt_imports_redirect(void);

#pragma GCC visibility pop
#endif
