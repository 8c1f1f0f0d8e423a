#include "cli/signals.h"

#include "cli/progress.h"
#include "os/replacement.h"
#include "os/signals.h"

static bool ignored_closed_pipes;

static void end_by_signal(int number) {
    pk_os_remove_drafts();
    cli_progress_abandon();
    pk_os_die_by_signal(number);
}

void cli_catch_signals(void) {
    ignored_closed_pipes = pk_os_catch_signals(end_by_signal);
}

void cli_restore_signals(void) {
    if (ignored_closed_pipes) pk_os_ignore_closed_pipes();
}
