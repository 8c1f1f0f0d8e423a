/* What the copies of the runtime in one process learn together: that a seccomp filter is about to be
 * installed, that the process forks by a raw system call, or that a mapped file has failed. */
#ifndef PK_RT_PROCESS_H
#define PK_RT_PROCESS_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Modules that were linked at different times share this layout. See PROTOCOL in process.c. */
struct pk_rt_member {
    struct pk_rt_member *next;
    /* The last moment at which system calls are safe. */
    void (*before_filter)(void);
    /* Called on SIGBUS. Returns true if the address was this module's, and is now ordinary memory. */
    bool (*rescue)(const void *address);
    /* The module's fork handlers. */
    void (*before_fork)(void), (*after_fork_in_parent)(void), (*after_fork_in_child)(void);
};

void pk_rt_process_join(struct pk_rt_member *member);
void pk_rt_process_leave(struct pk_rt_member *member);
/* For a destructor: true if it is known to run at exit, and not at dlclose. */
bool pk_rt_process_is_exiting(void);
/* Whether there is a filter that may forbid one of the runtime's system calls, and one that is known not to.
 * They make no such call. */
bool pk_rt_process_has_filter(void);
bool pk_rt_process_has_harmless_filter(void);
/* Handles SIGBUS from now on, unless the host does. */
void pk_rt_process_guard_mappings(void);

#pragma GCC visibility pop
#endif
