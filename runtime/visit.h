/* Entering and leaving the runtime. */
#ifndef PK_RT_VISIT_H
#define PK_RT_VISIT_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* Every way into the runtime, but for value hits, lies between these two. They take the lock, keep errno
 * and hold off cancellation. Leave only if `is_open`. */
struct pk_rt_visit {
    bool is_open; /* false if there is nothing to profile, or the lock cannot be had */
    int saved_errno, cancel_state;
};

struct pk_rt_visit pk_rt_enter(void);
void pk_rt_leave(struct pk_rt_visit visit);

/* A symbol by which to pull in api.c. */
extern const char pk_rt_file_functions;

#pragma GCC visibility pop
#endif
