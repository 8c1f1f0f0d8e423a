/* The runtime defines prctl, in front of the C library's, because nothing else tells it of a seccomp filter
 * without a system call that the filter may forbid. Whichever way a program installs one, it needs
 * PR_SET_NO_NEW_PRIVS first unless it is privileged.
 *
 * The dynamic linker binds every module to the same definition, the executable's if it has one. So that
 * definition is also how the modules find each other. Where a sanitizer or the program has its own prctl,
 * each module stays alone. */
#include "process.h"

#include "support.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Given to PR_GET_SECCOMP, which otherwise ignores its arguments, this asks for the shared state. Change it
 * when struct process or struct pk_rt_member changes. */
#define PROTOCOL 0x706b0001UL

struct process {
    struct pk_rt_member *members; /* changed only by constructors and destructors, which do not overlap */
    bool has_filter, is_exiting;
    void (*guard_mappings)(void);
};

static void install_handler(void);
static struct process own = {.guard_mappings = install_handler};
static struct process *process = &own;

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

/* A library could be unloaded while the host, having chained its own handler to this one, still calls it. */
static void install_handler(void) {
    struct sigaction action;
    if (pk_rt_is_library() || sigaction(SIGBUS, NULL, &action) != 0 || action.sa_handler != SIG_DFL) return;
    action = (struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    sigaction(SIGBUS, &action, NULL);
}

static void announce_filter(void) {
    if (own.has_filter) return;
    for (struct pk_rt_member *member = own.members; member; member = member->next) member->before_filter();
    own.has_filter = true;
}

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
    if (option == PR_SET_NO_NEW_PRIVS || option == PR_SET_SECCOMP) announce_filter();
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

void pk_rt_process_join(struct pk_rt_member *member) {
    prctl(PR_GET_SECCOMP, PROTOCOL, &process, 0UL, 0UL);
    member->next = process->members;
    __atomic_store_n(&process->members, member, __ATOMIC_RELEASE);
}

void pk_rt_process_leave(struct pk_rt_member *member) {
    struct pk_rt_member **link = &process->members;
    while (*link && *link != member) link = &(*link)->next;
    if (*link) __atomic_store_n(link, member->next, __ATOMIC_RELEASE);
}

bool pk_rt_process_is_exiting(void) {
    // The executable's destructors run before its libraries'.
    if (!pk_rt_is_library()) process->is_exiting = true;
    return process->is_exiting;
}

bool pk_rt_process_has_filter(void) {
    return process->has_filter;
}

void pk_rt_process_guard_mappings(void) {
    static bool has_asked;
    if (!has_asked) process->guard_mappings();
    has_asked = true;
}
