/* The signals that end a program. These change the whole process, so only the command line calls them. */
#ifndef PK_OS_SIGNALS_H
#define PK_OS_SIGNALS_H

#include <stdbool.h>

/* A shell reports the status 128 + N for a command that signal N ended. */
#define PK_OS_SIGNAL_STATUS 128

/* Has `handler` called on Ctrl-C, on a request to stop, on a hang-up, and on a write to a closed pipe. A
 * request that the parent has us ignore, as nohup does, stays ignored. A closed pipe does not: many parents
 * ignore it by accident, which would turn `| head` into an error message. Returns whether this parent did. */
bool pk_os_catch_signals(void (*handler)(int number));
void pk_os_ignore_closed_pipes(void);
/* Ends the process as the signal would by default, so that the parent sees the cause. For handlers too. */
_Noreturn void pk_os_die_by_signal(int number);

#endif
