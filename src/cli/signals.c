#include "cli/signals.h"

#include <signal.h>
#include <unistd.h>

#include "base/output.h"
#include "cli/progress.h"

enum {
    SIGNAL_STATUS = 128
};

static bool ignored_closed_pipes;

void cli_die_by_signal(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    // The first process of a container survives a signal that it does not catch.
    _exit(SIGNAL_STATUS + number);
}

static void end_by_signal(int number) {
    pk_output_abandon_all();
    cli_progress_abandon();
    cli_die_by_signal(number);
}

/* Returns whether the signal was ignored. */
static bool catch_signal(int number) {
    struct sigaction action = {.sa_handler = end_by_signal}, before;
    sigfillset(&action.sa_mask);
    return sigaction(number, &action, &before) == 0 && before.sa_handler == SIG_IGN;
}

void cli_catch_signals(void) {
    static const int requests[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < PK_COUNT_OF(requests); i++)
        if (catch_signal(requests[i])) signal(requests[i], SIG_IGN); // as under nohup
    // Many parents leave this one ignored by accident, which would turn `| head` into an error message.
    ignored_closed_pipes = catch_signal(SIGPIPE);
}

void cli_restore_signals(void) {
    if (ignored_closed_pipes) signal(SIGPIPE, SIG_IGN);
}
