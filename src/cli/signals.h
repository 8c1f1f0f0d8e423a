/* Ctrl-C, a request to end and a closed pipe: each tidies up, and then ends the program by its signal. */
#ifndef PK_CLI_SIGNALS_H
#define PK_CLI_SIGNALS_H

void cli_catch_signals(void);
/* For a command that starts another program, which is to inherit what this one did. */
void cli_restore_signals(void);

/* For a command that has more to undo than drafts. From now on such a signal is only noted, and the command
 * ends itself by it. */
void cli_defer_signals(void);
/* The number of the signal that has come since, or 0. */
int cli_deferred_signal(void);

#endif
