/* What the copies of the runtime in one process learn together: that a seccomp filter is about to be
 * installed, or that a mapped file has failed. */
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
};

void pk_rt_process_join(struct pk_rt_member *member);
void pk_rt_process_leave(struct pk_rt_member *member);
/* For a destructor: true if it is known to run at exit, and not at dlclose. */
bool pk_rt_process_is_exiting(void);
/* Makes no system call. */
bool pk_rt_process_has_filter(void);
/* Handles SIGBUS from now on, unless the host does, or the executable lacks this runtime. */
void pk_rt_process_guard_mappings(void);

#pragma GCC visibility pop
#endif
