/* Waiting for other threads, and for signals. In glibc and musl, PTHREAD_MUTEX_INITIALIZER and
 * PTHREAD_COND_INITIALIZER are all zeros. */
#include <pthread.h>

#include "os/clock.h"
#include "os/posix/posix.h"
#include "os/thread.h"

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct pk_os_mutex), "a mutex fits");
_Static_assert(sizeof(pthread_cond_t) <= sizeof(struct pk_os_condition), "a condition variable fits");

enum {
    TRIES_BEFORE_SLEEP = 64,
    PAUSES_PER_TRY = 16,
};

static void pause_processor(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Most locks are held for less time than it takes to put a thread to sleep and wake it. */
void pk_os_lock(struct pk_os_mutex *mutex) {
    for (int attempt = 0; attempt < TRIES_BEFORE_SLEEP; attempt++) {
        if (pthread_mutex_trylock((pthread_mutex_t *)mutex) == 0) return;
        for (int i = 0; i < PAUSES_PER_TRY; i++) pause_processor();
    }
    pthread_mutex_lock((pthread_mutex_t *)mutex);
}

void pk_os_unlock(struct pk_os_mutex *mutex) {
    pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

void pk_os_wait(struct pk_os_condition *condition, struct pk_os_mutex *mutex) {
    pthread_cond_wait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex);
}

void pk_os_wake_all(struct pk_os_condition *condition) {
    pthread_cond_broadcast((pthread_cond_t *)condition);
}

static struct timespec timespec_of(int64_t time_ns) {
    return (struct timespec){time_ns / PK_NS_PER_SECOND, time_ns % PK_NS_PER_SECOND};
}

void pk_os_wait_ms(struct pk_os_condition *condition, struct pk_os_mutex *mutex, int64_t duration_ms) {
#ifdef __GLIBC__
    struct timespec wake = timespec_of(pk_os_now_ns() + duration_ms * PK_NS_PER_MS);
    pthread_cond_clockwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, CLOCK_MONOTONIC, &wake);
#else
    struct timespec wake = timespec_of(pk_os_calendar_ns() + duration_ms * PK_NS_PER_MS);
    pthread_cond_timedwait((pthread_cond_t *)condition, (pthread_mutex_t *)mutex, &wake);
#endif
}

struct pk_posix_signal pk_posix_await_signal(const sigset_t *awaited, int64_t duration_ms) {
    siginfo_t received;
    struct timespec timeout = timespec_of(duration_ms * PK_NS_PER_MS);
    if (sigtimedwait(awaited, &received, &timeout) < 0) return (struct pk_posix_signal){0};
    return (struct pk_posix_signal){received.si_signo,
                                    received.si_signo == SIGINT && received.si_code == SI_KERNEL};
}
