/* Entering and leaving the runtime. */
#ifndef PK_RT_VISIT_H
#define PK_RT_VISIT_H

#include "support.h"

#pragma GCC visibility push(hidden)

/* Every way into the runtime, but for value hits, lies between these two. They take the lock, keep errno
 * and hold off cancellation. Leave only if `is_open`. */
struct pk_rt_visit {
    bool is_open;      /* false if there is nothing to profile, or the lock cannot be had */
    bool is_borrowing; /* the lock, from the value hit that a signal has interrupted */
    struct pk_rt_host_state host;
};

struct pk_rt_visit pk_rt_enter(void);
void pk_rt_leave(struct pk_rt_visit visit);

/* For a value hit or a signal, which may be the first that the module hears of a fork. False if the module's
 * state is not this process's. */
bool pk_rt_follow_handover(void);

/* Registers the exit handler. Call it when LLVM's runtime would register its own, since that decides what
 * runs first; and not during a visit, since it may call the program's allocator. */
void pk_rt_expect_exit(void);

/* A symbol by which to pull in api.c. */
extern const char pk_rt_file_functions;

#pragma GCC visibility pop
#endif
