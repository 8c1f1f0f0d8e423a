/* Reading a seccomp filter before it is installed. */
#ifndef PK_RT_FILTER_H
#define PK_RT_FILTER_H

#include "process.h"

#pragma GCC visibility push(hidden)

/* The worst that a struct sock_fprog can do to one of the runtime's system calls, with any arguments. Only
 * with PK_RT_SEES_CALLS. */
enum pk_rt_confinement pk_rt_filter_level(const void *program);

#pragma GCC visibility pop
#endif
