#include "cli/signals.h"

#include <stdatomic.h>

#include "cli/progress.h"
#include "os/replacement.h"
#include "os/signals.h"

static bool ignored_closed_pipes;
static atomic_int deferred_signal;

static void end_by_signal(int number) {
    pk_os_remove_drafts();
    cli_progress_abandon();
    pk_os_die_by_signal(number);
}

void cli_catch_signals(void) {
    ignored_closed_pipes = pk_os_catch_signals(end_by_signal);
}

static void note_signal(int number) {
    if (!deferred_signal) deferred_signal = number;
}

void cli_defer_signals(void) {
    pk_os_catch_signals(note_signal);
}

int cli_deferred_signal(void) {
    return deferred_signal;
}

void cli_restore_signals(void) {
    if (ignored_closed_pipes) pk_os_ignore_closed_pipes();
}
