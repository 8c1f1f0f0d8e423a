/* The recorded command as a child process: its start, and the signals that are meant for it. */
#ifndef PK_RECORD_COMMAND_H
#define PK_RECORD_COMMAND_H

#include <signal.h>
#include <sys/types.h>

#include "base/error.h"

struct pk_command {
    pid_t pid;
    int channel; /* to the child, until its exec; then -1 */
    int exec_failure;
    sigset_t awaited;
    int stop_request; /* a signal that asked the recorder to stop, which it does once the command has */
    bool is_stopped;
    int unshared_stop; /* the job-control signal that stopped the command, until the recorder has followed */
};

/* Forks a child that waits, so that it can be watched from its first instruction. */
bool pk_command_prepare(struct pk_command *command, char *const *words, struct pk_error *err);
/* One of these must follow. */
void pk_command_release(struct pk_command *command);
void pk_command_cancel(struct pk_command *command);

/* Whether it has got as far as its own program. Does not wait. */
bool pk_command_has_started(struct pk_command *command);

/* `number` is the signal that stopped the command, or 0 if it runs. */
void pk_command_note_stop(struct pk_command *command, int number);

/* Sleeps until the time is up or a signal comes, which it passes on. True if a child may have news. */
bool pk_command_await(struct pk_command *command, uint64_t timeout_ns);

#endif
