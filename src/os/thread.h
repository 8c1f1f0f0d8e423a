/* Threads, mutexes and condition variables. To share out work, use base/parallel.h. */
#ifndef PK_OS_THREAD_H
#define PK_OS_THREAD_H

#include <stdbool.h>
#include <stdint.h>

/* For both of these a zeroed struct is ready for use, and there is nothing to release. */
struct pk_os_mutex {
    uint64_t opaque[8];
};
struct pk_os_condition {
    uint64_t opaque[8];
};

void pk_os_lock(struct pk_os_mutex *mutex);
void pk_os_unlock(struct pk_os_mutex *mutex);
/* These unlock the mutex while they wait. They may return early, so test the awaited state in a loop. */
void pk_os_wait(struct pk_os_condition *condition, struct pk_os_mutex *mutex);
void pk_os_wait_ms(struct pk_os_condition *condition, struct pk_os_mutex *mutex, int64_t duration_ms);
void pk_os_wake_all(struct pk_os_condition *condition);

/* The caller fills in all but `handle`, and keeps the struct in place until the join. */
struct pk_os_thread {
    void (*run)(void *context);
    void *context;
    bool takes_no_signals; /* leaves them all to the other threads */
    uintptr_t handle;
};

bool pk_os_thread_start(struct pk_os_thread *thread);
void pk_os_thread_join(struct pk_os_thread *thread);
/* How many processors this process may use; at least 1. */
unsigned pk_os_processor_count(void);

#endif
