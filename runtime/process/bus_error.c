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

/* For any other signal, this handler steps aside for good, and has the signal come again. */
static void on_bus_error(int number, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    if (!is_fault || !rescue(info->si_addr)) {
        pk_rt_sys_sigaction(number, &pk_rt_process->hosts_bus_action, NULL);
        if (!is_fault) raise(number);
    }
    errno = saved_errno;
}

void pk_rt_bus_errors_handle(void) {
    struct sigaction *hosts = &pk_rt_process->hosts_bus_action;
    if (pk_rt_sys_sigaction(SIGBUS, NULL, hosts) != 0) return;
    if (hosts->sa_handler == SIG_IGN) return; // a program that exec starts would not inherit that any more
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    if (pk_rt_sys_sigaction(SIGBUS, &action, NULL) == 0)
        pk_rt_process->bus_error_handler = pk_rt_seat->member;
}

void pk_rt_bus_errors_expect(void) {
    static bool has_asked;
    if (!has_asked && !pk_rt_process->bus_error_handler) pk_rt_bus_errors_handle();
    has_asked = true;
}

/* A host that has put its own handler in front may still pass a signal on to this one, but only one that was
 * going to end it. */
void pk_rt_bus_errors_pass_on(const struct pk_rt_member *next) {
    struct sigaction action;
    pk_rt_process->bus_error_handler = NULL;
    if (pk_rt_process->confinement == PK_RT_CONFINED) return;
    if (pk_rt_sys_sigaction(SIGBUS, NULL, &action) != 0 || action.sa_sigaction != on_bus_error) return;
    pk_rt_sys_sigaction(SIGBUS, &pk_rt_process->hosts_bus_action, NULL);
    if (next) next->handle_bus_errors();
}
