/* The runtime defines prctl and syscall, in front of the C library's. Nothing else tells it of a seccomp
 * filter without a system call that the filter may forbid, or of a fork by a system call. The dynamic linker
 * binds every module to the same definitions, the executable's if it has them. */
#include "calls.h"

#include "../fork/handlers.h"
#include "sandbox.h"

#include <dlfcn.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void *pk_rt_find_symbol(void *handle, const char *name) {
    extern void *find_symbol(void *handle, const char *name) __asm__("dlsym")
        __attribute__((weak, visibility("default")));
    if (!find_symbol || !getauxval(AT_BASE)) return NULL;
    // dlsym goes by its caller's address, so this must not become a jump.
    void *volatile found = find_symbol(handle, name);
    return found;
}

#ifdef PK_RT_SEES_CALLS

/* Older headers lack these. */
enum {
    CALL_CLONE3 = 435,
    CALL_LANDLOCK_RESTRICT_SELF = 446
};

PK_RT_HOT static long (*next_syscall)(long number, ...);

void pk_rt_calls_start(void) {
    // A sanitizer that is linked in defines prctl first, and goes on through this pointer.
    extern int (*sanitizers_prctl)(int option, ...) __asm__("_ZN14__interception10real_prctlE")
        PK_RT_OPTIONAL;
    if (pk_rt_is_linked((const void *)&sanitizers_prctl)) sanitizers_prctl = pk_rt_watch_prctl;
    // A preloaded library may want to see the calls too. A static program has none.
    void *found = pk_rt_is_library() ? NULL : pk_rt_find_symbol(RTLD_NEXT, "syscall");
    memcpy(&next_syscall, &found, sizeof found);
}

static long pass_on(const struct pk_rt_call *call) {
    const long *words = call->words;
    if (!next_syscall) return pk_rt_sys_call_kernel(call);
    return next_syscall(call->number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

/* Whether the child goes on from the call, in a copy of this memory. */
static bool is_fork(int number, const long words[PK_RT_CALL_WORDS]) {
    enum {
        NOT_A_COPY = CLONE_VM | CLONE_SETTLS,
        CLONE3_STACK = 5, // the word in its arguments, which begin with the flags
        CLONE3_LEAST_SIZE = 64
    };
    if (number == SYS_clone) return !(words[0] & NOT_A_COPY) && !words[1];
#ifdef SYS_fork
    if (number == SYS_fork) return true;
#endif
    if (number != CALL_CLONE3) return false;
    const uint64_t *arguments = (const uint64_t *)words[0];
    if (!arguments || words[1] < CLONE3_LEAST_SIZE) return false;
    return !(arguments[0] & NOT_A_COPY) && !arguments[CLONE3_STACK];
}

static void notice_sandbox(int number, const long words[PK_RT_CALL_WORDS]) {
    if (number == CALL_LANDLOCK_RESTRICT_SELF) pk_rt_sandbox_announce(PK_RT_RESTRICTED);
    int operation = (int)words[0], option = (int)words[1];
    const void *filter = (const void *)words[2];
    if (number == SYS_prctl && operation == PR_SET_SECCOMP) {
        if (option == SECCOMP_MODE_STRICT) pk_rt_sandbox_announce_strict_mode();
        if (option == SECCOMP_MODE_FILTER) pk_rt_sandbox_announce_filter(filter);
    }
    if (number != SYS_seccomp) return;
    // Libraries probe the kernel with wrong options.
    if (operation == SECCOMP_SET_MODE_STRICT && !option) pk_rt_sandbox_announce_strict_mode();
    if (operation == SECCOMP_SET_MODE_FILTER) pk_rt_sandbox_announce_filter(filter);
}

long pk_rt_watch_syscall(long number, ...) {
    struct pk_rt_call call = {.number = number};
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < PK_RT_CALL_WORDS; i++) call.words[i] = va_arg(arguments, long);
    va_end(arguments);
    notice_sandbox((int)number, call.words);
    if (!is_fork((int)number, call.words)) return pass_on(&call);
    pk_rt_fork_begin();
    long child = pass_on(&call);
    pk_rt_fork_end(child == 0);
    return child;
}

__attribute__((weak, alias("pk_rt_watch_syscall"), visibility("default"))) long syscall(long, ...);

static int call_prctl(int option, const unsigned long words[4]) {
    return (int)pk_rt_watch_syscall(SYS_prctl, (long)option, words[0], words[1], words[2], words[3], 0L);
}

#else

void pk_rt_calls_start(void) {
}

/* Whichever way a program installs a filter, it needs PR_SET_NO_NEW_PRIVS first unless it is privileged. */
static int call_prctl(int option, const unsigned long words[4]) {
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) pk_rt_sandbox_announce(PK_RT_CONFINED);
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

#endif

int pk_rt_watch_prctl(int option, ...) {
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++) words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    return call_prctl(option, words);
}

__attribute__((weak, alias("pk_rt_watch_prctl"), visibility("default"))) int prctl(int, ...);
