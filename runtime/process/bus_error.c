/* See bus_error.h. */
#include "bus_error.h"

#include <errno.h>
#include <signal.h>

static bool rescue(const void *address) {
    PK_RT_FOR_EACH_SEAT(seat, pk_rt_process) {
        if (seat->member->rescue(address)) return true;
    }
    return false;
}

static void act_as_host_would(int number, siginfo_t *info, void *context) {
    const struct sigaction *hosts = &pk_rt_process->hosts_bus_action;
    if (hosts->sa_handler == SIG_DFL) {
        struct sigaction current;
        if (pk_rt_sys_sigaction(number, hosts, &current) != 0) __builtin_trap(); // which ends it as well
        // A fault comes again by itself. If signal() has put this handler back, there is no telling.
        if (!(current.sa_flags & SA_SIGINFO) || info->si_code <= 0) raise(number);
    } else if (hosts->sa_flags & SA_SIGINFO) {
        hosts->sa_sigaction(number, info, context);
    } else {
        hosts->sa_handler(number);
    }
}

static void on_bus_error(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    bool is_rescued = is_fault && rescue(info->si_addr);
    errno = saved_errno;
    if (!is_rescued) act_as_host_would(number, info, context);
}

/* A later handler may keep this one's address to pass signals on to. If they can be survived, this code has
 * to stay. And an ignored signal stays ignored across exec. */
static bool may_stand_before(const struct sigaction *hosts) {
    if (hosts->sa_handler == SIG_DFL) return true;
    if (hosts->sa_handler == SIG_IGN || ((unsigned)hosts->sa_flags & SA_RESETHAND)) return false;
    return pk_rt_is_permanent();
}

void pk_rt_bus_errors_handle(void) {
    struct sigaction *hosts = &pk_rt_process->hosts_bus_action;
    if (pk_rt_sys_sigaction(SIGBUS, NULL, hosts) != 0 || !may_stand_before(hosts)) return;
    struct sigaction action = *hosts;
    if (hosts->sa_handler == SIG_DFL) {
        action.sa_flags = SA_ONSTACK;
        sigfillset(&action.sa_mask);
    }
    action.sa_flags |= SA_SIGINFO;
    action.sa_sigaction = on_bus_error;
    if (pk_rt_sys_sigaction(SIGBUS, &action, NULL) == 0)
        pk_rt_process->bus_error_handler = pk_rt_seat->member;
}

void pk_rt_bus_errors_expect(void) {
    PK_RT_HOT static bool has_asked;
    if (!has_asked && !pk_rt_process->bus_error_handler) pk_rt_bus_errors_handle();
    has_asked = true;
}

/* A host that has put its own handler in front may still pass a signal on to this one, but only one that was
 * going to end it: may_stand_before has seen to that. */
void pk_rt_bus_errors_pass_on(const struct pk_rt_member *next) {
    struct sigaction action;
    pk_rt_process->bus_error_handler = NULL;
    if (pk_rt_process->confinement == PK_RT_CONFINED) return;
    if (pk_rt_sys_sigaction(SIGBUS, NULL, &action) != 0 || action.sa_sigaction != on_bus_error) return;
    pk_rt_sys_sigaction(SIGBUS, &pk_rt_process->hosts_bus_action, NULL);
    if (next) next->handle_bus_errors();
}
