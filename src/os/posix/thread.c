/* In glibc and musl, PTHREAD_MUTEX_INITIALIZER and PTHREAD_COND_INITIALIZER are all zeros. */
#include "os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "os/clock.h"

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct pk_os_mutex), "a mutex fits");
_Static_assert(sizeof(pthread_cond_t) <= sizeof(struct pk_os_condition), "a condition variable fits");

void pk_os_lock(struct pk_os_mutex *mutex) {
    pthread_mutex_lock((pthread_mutex_t *)mutex);
}

void pk_os_unlock(struct pk_os_mutex *mutex) {
    pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

void pk_os_wait(struct pk_os_condition *condition, struct pk_os_mutex *mutex) {
    pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex);
}

void pk_os_wait_ms(struct pk_os_condition *condition, struct pk_os_mutex *mutex, int64_t duration_ms) {
    int64_t wake_ns = pk_os_now_ns() + duration_ms * PK_NS_PER_MS;
    struct timespec wake = {wake_ns / PK_NS_PER_SECOND, wake_ns % PK_NS_PER_SECOND};
    pthread_cond_clockwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, CLOCK_MONOTONIC, &wake);
}

void pk_os_wake_all(struct pk_os_condition *condition) {
    pthread_cond_broadcast((pthread_cond_t *)condition);
}

static void *run_thread(void *argument) {
    struct pk_os_thread *thread = argument;
    thread->run(thread->context);
    return NULL;
}

static bool create_thread(struct pk_os_thread *thread) {
    pthread_t handle;
    if (pthread_create(&handle, NULL, run_thread, thread) != 0) return false;
    thread->handle = (uintptr_t)handle;
    return true;
}

bool pk_os_thread_start(struct pk_os_thread *thread) {
    if (!thread->takes_no_signals) return create_thread(thread);
    // A thread inherits the signal mask of its creator.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = create_thread(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

void pk_os_thread_join(struct pk_os_thread *thread) {
    pthread_join((pthread_t)thread->handle, NULL);
}

unsigned pk_os_processor_count(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (unsigned)CPU_COUNT(&allowed);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (unsigned)online : 1;
}
