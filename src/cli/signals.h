/* Ctrl-C, a request to end and a closed pipe: each tidies up, and then ends the program by its signal. */
#ifndef PK_CLI_SIGNALS_H
#define PK_CLI_SIGNALS_H

void cli_catch_signals(void);
/* For a command that starts another program, which is to inherit what this one did. */
void cli_restore_signals(void);

#endif
