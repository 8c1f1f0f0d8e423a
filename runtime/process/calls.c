/* The runtime defines prctl and syscall, in front of the C library's. Nothing else tells it of a seccomp
 * filter without a system call that the filter may forbid, or of a fork by a system call. The dynamic linker
 * binds every module to the same definitions, the executable's if it has them. */
#include "calls.h"

#include "../fork/handlers.h"
#include "filter.h"

#include <dlfcn.h>
#include <errno.h>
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

static void announce(enum pk_rt_confinement level) {
    struct pk_rt_process *process = pk_rt_process_find();
    if (!process || level <= process->confinement) return;
    PK_RT_FOR_EACH_SEAT(seat, process) seat->member->before_sandbox();
    process->confinement = level;
}

#ifdef PK_RT_SEES_CALLS

enum {
    N_WORDS = 6,
    /* Older headers lack these. */
    CALL_CLONE3 = 435,
    CALL_LANDLOCK_RESTRICT_SELF = 446
};

/* Libraries probe the kernel with a null filter. */
static void examine_filter(const void *program) {
    struct pk_rt_process *process = program ? pk_rt_process_find() : NULL;
    if (!process) return;
    announce(pk_rt_filter_level(program));
    process->has_filter = true;
}

static long (*next_syscall)(long number, ...);

/* A preloaded library may want to see the calls too. A static program has none. */
void pk_rt_calls_start(void) {
    if (pk_rt_is_library()) return;
    void *found = pk_rt_find_symbol(RTLD_NEXT, "syscall");
    memcpy(&next_syscall, &found, sizeof found);
}

static long call_kernel(long number, const long words[N_WORDS]) {
#ifdef __x86_64__
    register long r10 __asm__("r10") = words[3], r8 __asm__("r8") = words[4], r9 __asm__("r9") = words[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#else
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = words[0], x1 __asm__("x1") = words[1], x2 __asm__("x2") = words[2];
    register long x3 __asm__("x3") = words[3], x4 __asm__("x4") = words[4], x5 __asm__("x5") = words[5];
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
#endif
}

static long pass_on(long number, const long words[N_WORDS]) {
    if (next_syscall) return next_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    long result = call_kernel(number, words);
    if (result >= 0 || result < -4095) return result;
    errno = (int)-result;
    return -1;
}

/* Whether the child goes on from the call, in a copy of this memory. */
static bool is_fork(int number, const long words[N_WORDS]) {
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

static long fork_with_handlers(long number, const long words[N_WORDS]) {
    pk_rt_fork_begin();
    long child = pass_on(number, words);
    pk_rt_fork_end(child == 0);
    return child;
}

static long watch_call(long number, ...) {
    long words[N_WORDS];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < N_WORDS; i++) words[i] = va_arg(arguments, long);
    va_end(arguments);
    int call = (int)number, operation = (int)words[0];
    bool is_by_prctl = call == SYS_prctl && operation == PR_SET_SECCOMP;
    bool is_strict = call == SYS_seccomp && operation == SECCOMP_SET_MODE_STRICT && !(int)words[1];
    is_strict |= is_by_prctl && (int)words[1] == SECCOMP_MODE_STRICT;
    if (is_strict) announce(PK_RT_CONFINED);
    if (call == CALL_LANDLOCK_RESTRICT_SELF) announce(PK_RT_RESTRICTED);
    bool has_filter = call == SYS_seccomp && operation == SECCOMP_SET_MODE_FILTER;
    has_filter |= is_by_prctl && (int)words[1] == SECCOMP_MODE_FILTER;
    if (has_filter) examine_filter((const void *)words[2]);
    if (is_fork(call, words)) return fork_with_handlers(number, words);
    return pass_on(number, words);
}

__attribute__((weak, alias("watch_call"), visibility("default"))) long syscall(long, ...);

/* A library's definition may serve only itself. */
static bool sees_every_filter(void) {
    long (*volatile bound)(long number, ...) = syscall;
    return bound == watch_call && !pk_rt_is_library();
}

#else

void pk_rt_calls_start(void) {
}

static bool sees_every_filter(void) {
    return false;
}

#endif

__attribute__((weak, visibility("default"))) int prctl(int option, ...) {
    unsigned long words[4];
    va_list arguments;
    va_start(arguments, option);
    for (size_t i = 0; i < 4; i++) words[i] = va_arg(arguments, unsigned long);
    va_end(arguments);
    // Whichever way a program installs a filter, it needs PR_SET_NO_NEW_PRIVS first unless it is privileged.
    if ((option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) && !sees_every_filter())
        announce(PK_RT_CONFINED);
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}
