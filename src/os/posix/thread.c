#include "os/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "os/common/native.h"

static void *run_thread(void *argument) {
    struct pk_os_thread *thread = argument;
    thread->run(thread->context);
    return NULL;
}

static bool create_thread(struct pk_os_thread *thread) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
#ifndef __GLIBC__ // which follows `ulimit -s`
    pthread_attr_setstacksize(&attributes, PK_STACK_BYTES);
#endif
    pthread_t handle;
    bool has_started = pthread_create(&handle, &attributes, run_thread, thread) == 0;
    if (has_started) thread->handle = (uintptr_t)handle;
    pthread_attr_destroy(&attributes);
    return has_started;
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
