#include "os/signals.h"

#include <signal.h>
#include <unistd.h>

/* Returns whether the signal was ignored. */
static bool catch_signal(int number, void (*handler)(int number)) {
    struct sigaction action = {.sa_handler = handler}, before;
    sigfillset(&action.sa_mask);
    return sigaction(number, &action, &before) == 0 && before.sa_handler == SIG_IGN;
}

bool pk_os_catch_signals(void (*handler)(int number)) {
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        if (catch_signal(requests[i], handler)) signal(requests[i], SIG_IGN);
    return catch_signal(SIGPIPE, handler);
}

void pk_os_ignore_closed_pipes(void) {
    signal(SIGPIPE, SIG_IGN);
}

void pk_os_die_by_signal(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    // The first process of a container survives a signal that it does not catch.
    _exit(PK_OS_SIGNAL_STATUS + number);
}
