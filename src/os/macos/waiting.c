/* Waiting for other threads, and for signals. */
#include <pthread.h>
#include <unistd.h>

#include "base/num.h"
#include "os/clock.h"
#include "os/posix/posix.h"
#include "os/thread.h"

enum {
    POLL_MS = 5
};

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(struct pk_os_mutex), "a mutex fits");
_Static_assert(sizeof(pthread_cond_t) <= sizeof(struct pk_os_condition), "a condition variable fits");

/* Apple's static initialisers are a signature followed by zeros, and ours start as zeros only. */
static void sign(long *signature, long initial) {
    long zero = 0;
    if (__atomic_load_n(signature, __ATOMIC_ACQUIRE) == 0)
        __atomic_compare_exchange_n(signature, &zero, initial, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static pthread_mutex_t *native_mutex(struct pk_os_mutex *mutex) {
    pthread_mutex_t *native = (pthread_mutex_t *)mutex;
    sign(&native->__sig, ((pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER).__sig);
    return native;
}

static pthread_cond_t *native_condition(struct pk_os_condition *condition) {
    pthread_cond_t *native = (pthread_cond_t *)condition;
    sign(&native->__sig, ((pthread_cond_t)PTHREAD_COND_INITIALIZER).__sig);
    return native;
}

void pk_os_lock(struct pk_os_mutex *mutex) {
    pthread_mutex_lock(native_mutex(mutex));
}

void pk_os_unlock(struct pk_os_mutex *mutex) {
    pthread_mutex_unlock(native_mutex(mutex));
}

void pk_os_wait(struct pk_os_condition *condition, struct pk_os_mutex *mutex) {
    pthread_cond_wait(native_condition(condition), native_mutex(mutex));
}

void pk_os_wait_ms(struct pk_os_condition *condition, struct pk_os_mutex *mutex, int64_t duration_ms) {
    struct timespec duration = {duration_ms / PK_MS_PER_SECOND,
                                duration_ms % PK_MS_PER_SECOND * PK_NS_PER_MS};
    pthread_cond_timedwait_relative_np(native_condition(condition), native_mutex(mutex), &duration);
}

void pk_os_wake_all(struct pk_os_condition *condition) {
    pthread_cond_broadcast(native_condition(condition));
}

/* sigwait does not tell who sent a signal. Ctrl-C goes only to the foreground of a terminal. */
static bool is_in_foreground(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (tcgetpgrp(fd) == getpgrp()) return true;
    return false;
}

/* There is no sigtimedwait, and a SIGCHLD that has no handler is dropped even while it is blocked. So this
 * looks for the others at intervals, and has the caller look for the child. */
struct pk_posix_signal pk_posix_await_signal(const sigset_t *awaited, int64_t duration_ms) {
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP};
    pk_os_sleep_ms(PK_MIN(duration_ms, POLL_MS));
    sigset_t pending, only;
    if (sigpending(&pending) != 0) sigemptyset(&pending);
    for (size_t i = 0; i < PK_COUNT_OF(requests); i++) {
        int number = requests[i];
        if (!sigismember(awaited, number) || !sigismember(&pending, number)) continue;
        sigemptyset(&only);
        sigaddset(&only, number);
        if (sigwait(&only, &number) == 0)
            return (struct pk_posix_signal){number, number == SIGINT && is_in_foreground()};
    }
    return (struct pk_posix_signal){.number = SIGCHLD};
}
