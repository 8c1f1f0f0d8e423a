/* A line on the terminal that tells how far long work has come. Without a terminal these do nothing. */
#ifndef PK_CLI_PROGRESS_H
#define PK_CLI_PROGRESS_H

#include "profkit/base.h"

enum cli_unit {
    CLI_NO_UNIT,
    CLI_INPUTS,
    CLI_BYTES
};

/* Starts the next stage of the work. `activity` must last. Returns the callback for the library, or NULL. */
pk_progress_fn *cli_progress_stage(const char *activity, enum cli_unit unit);
/* The last stage. If the output might reach the terminal, it ends the progress instead. */
void cli_progress_write(const char *path);
/* Erases the line for good. Harmless when there is none. */
void cli_progress_end(void);

/* Whatever is printed in between gets a clean line. */
void cli_progress_pause(void);
void cli_progress_resume(void);
/* The only one that a signal handler may call. */
void cli_progress_abandon(void);

#endif
