/* The runtime defines prctl and syscall, in front of the C library's. Nothing else tells it of a seccomp
 * filter without a system call that the filter may forbid, or of a fork that skips the fork handlers.
 *
 * The dynamic linker binds every module to the same definitions, the executable's if it has them. So prctl is
 * also how the modules find each other. Where a sanitizer or the program has its own, each module stays
 * alone.
 */
#include "process.h"

#include "filter.h"
#include "support.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Given to PR_GET_SECCOMP, which otherwise ignores its arguments, this asks for the shared state. Change it
 * when struct process or struct pk_rt_member changes. */
#define PROTOCOL 0x706b0002UL

struct process {
    struct pk_rt_member *members; /* changed only by constructors and destructors, which do not overlap */
    bool has_filter, has_harmless_filter, is_exiting;
    void (*guard_mappings)(void);
};

static void install_handler(void);
static struct process own = {.guard_mappings = install_handler};
static struct process *process = &own;
static bool has_handler;

/* The program's own faults go on to the default action, as if there were no handler. */
static void on_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    bool is_fault = info->si_code > 0, is_rescued = false;
    for (struct pk_rt_member *member = own.members; member && is_fault && !is_rescued; member = member->next)
        is_rescued = member->rescue(info->si_addr);
    if (!is_rescued) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (!is_fault) raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void) {
    struct sigaction action;
    if (sigaction(SIGBUS, NULL, &action) != 0 || action.sa_handler != SIG_DFL) return;
    action = (struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    has_handler = sigaction(SIGBUS, &action, NULL) == 0;
}

/* Before this module is unloaded. A host that has put its own handler in front may still pass a signal on to
 * this one, but only one that was going to end it. */
static void remove_handler(void) {
    struct sigaction action;
    if (!has_handler || own.has_filter || sigaction(SIGBUS, NULL, &action) != 0) return;
    if (action.sa_sigaction == on_bus_error)
        sigaction(SIGBUS, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static void announce_filter(void) {
    if (own.has_filter) return;
    for (struct pk_rt_member *member = own.members; member; member = member->next) member->before_filter();
    own.has_filter = true;
}

#if defined(__x86_64__) && defined(__LP64__)

enum {
    N_WORDS = 6,
    /* Older headers lack these. */
    CALL_CLONE3 = 435,
    CALL_LANDLOCK_RESTRICT_SELF = 446
};

/* Libraries probe the kernel with a null filter. */
static void examine_filter(const void *program) {
    if (program && pk_rt_filter_is_harmless(program))
        own.has_harmless_filter = true;
    else if (program)
        announce_filter();
}

static long (*next_syscall)(long number, ...);

/* A preloaded library may want to see the calls too. A static program has none. */
static void find_next_syscall(void) {
    extern void *find_symbol(void *handle, const char *name) __asm__("dlsym")
        __attribute__((weak, visibility("default")));
    if (!find_symbol || !getauxval(AT_BASE) || pk_rt_is_library()) return;
    void *found = find_symbol(RTLD_NEXT, "syscall");
    memcpy(&next_syscall, &found, sizeof found);
}

static long pass_on(long number, const long words[N_WORDS]) {
    if (next_syscall) return next_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    register long r10 __asm__("r10") = words[3], r8 __asm__("r8") = words[4], r9 __asm__("r9") = words[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    if (number >= 0 || number < -4095) return number;
    errno = (int)-number;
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
    if (number != CALL_CLONE3) return number == SYS_fork;
    const uint64_t *arguments = (const uint64_t *)words[0];
    if (!arguments || words[1] < CLONE3_LEAST_SIZE) return false;
    return !(arguments[0] & NOT_A_COPY) && !arguments[CLONE3_STACK];
}

/* The members are in the order in which the C library would run their first fork handlers. */
static long fork_with_handlers(long number, const long words[N_WORDS]) {
    for (struct pk_rt_member *member = own.members; member; member = member->next) member->before_fork();
    long child = pass_on(number, words);
    int saved_errno = errno;
    for (struct pk_rt_member *member = own.members; member; member = member->next)
        (child ? member->after_fork_in_parent : member->after_fork_in_child)();
    errno = saved_errno;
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
    if (is_strict || call == CALL_LANDLOCK_RESTRICT_SELF) announce_filter();
    bool has_filter = call == SYS_seccomp && operation == SECCOMP_SET_MODE_FILTER;
    has_filter |= is_by_prctl && (int)words[1] == SECCOMP_MODE_FILTER;
    if (has_filter) examine_filter((const void *)words[2]);
    // A library could not tell its own callers from its fork handler; see fork/frames.c.
    if (is_fork(call, words) && !pk_rt_is_library()) return fork_with_handlers(number, words);
    return pass_on(number, words);
}

__attribute__((weak, alias("watch_call"), visibility("default"))) long syscall(long, ...);

/* A library's definition may serve only itself. */
static bool sees_every_filter(void) {
    long (*volatile bound)(long number, ...) = syscall;
    return bound == watch_call && !pk_rt_is_library();
}

#else

static void find_next_syscall(void) {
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
    if (option == PR_GET_SECCOMP && words[0] == PROTOCOL) {
        *(struct process **)words[1] = &own;
        return 0;
    }
    // Whichever way a program installs a filter, it needs PR_SET_NO_NEW_PRIVS first unless it is privileged.
    if ((option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) && !sees_every_filter())
        announce_filter();
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

void pk_rt_process_join(struct pk_rt_member *member) {
    find_next_syscall();
    prctl(PR_GET_SECCOMP, PROTOCOL, &process, 0UL, 0UL);
    member->next = process->members;
    __atomic_store_n(&process->members, member, __ATOMIC_RELEASE);
}

void pk_rt_process_leave(struct pk_rt_member *member) {
    struct pk_rt_member **link = &process->members;
    while (*link && *link != member) link = &(*link)->next;
    if (*link) __atomic_store_n(link, member->next, __ATOMIC_RELEASE);
    if (pk_rt_is_library()) remove_handler();
}

bool pk_rt_process_is_exiting(void) {
    // The executable's destructors run before its libraries'.
    if (!pk_rt_is_library()) process->is_exiting = true;
    return process->is_exiting;
}

bool pk_rt_process_has_filter(void) {
    return process->has_filter;
}

bool pk_rt_process_has_harmless_filter(void) {
    return process->has_harmless_filter;
}

void pk_rt_process_guard_mappings(void) {
    static bool has_asked;
    if (!has_asked) process->guard_mappings();
    has_asked = true;
}
