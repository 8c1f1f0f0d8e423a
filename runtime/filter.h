/* Reading a seccomp filter before it is installed. */
#ifndef PK_RT_FILTER_H
#define PK_RT_FILTER_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Whether a struct sock_fprog allows each system call that the runtime makes, with any arguments. */
bool pk_rt_filter_is_harmless(const void *program);

#pragma GCC visibility pop
#endif
