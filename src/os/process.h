/* Running other programs. These change how the process takes signals, so only the command line calls them. */
#ifndef PK_OS_PROCESS_H
#define PK_OS_PROCESS_H

#include "base/error.h"

struct pk_os_command {
    const char *const *words; /* the program, which is looked for in PATH, and its arguments */
    size_t n_words;
    const char *const *settings; /* each "NAME=VALUE", added to this process's environment */
    size_t n_settings;
    bool prints_to_stderr; /* its standard output goes to our standard error */
};

/* How a command ended. */
struct pk_os_exit {
    /* As a shell reports it: 128 + N after signal N, 127 if the program was not found, and 126 if it could
     * not be run. */
    int status;
    /* The user pressed Ctrl-C and the command died of it. When the work is done, call
     * pk_os_die_by_signal(status - PK_OS_SIGNAL_STATUS), so that a shell's loop stops too. */
    bool was_interrupted;
};

/* Runs the command and waits for it, passing on any signal that asks this process to stop. It fails only if
 * the command cannot be started, and fills `exit` either way. */
bool pk_os_run(const struct pk_os_command *command, struct pk_os_exit *exit, struct pk_error *err);

/* The same for a filter, such as a demangler: it reads `input`, and what it prints is returned in `output`.
 * On success the caller frees `output->ptr`. */
bool pk_os_run_filter(const struct pk_os_command *command, struct pk_str input, struct pk_str *output,
                      struct pk_os_exit *exit, struct pk_error *err);

/* For doing other work while waiting for a command, or for a signal. From its opening, the signals that ask
 * this process to stop are held back, and come only as events. Open it before any thread is started. */
struct pk_os_supervisor;

enum pk_os_event {
    PK_OS_TIMED_OUT,
    PK_OS_COMMAND_ENDED,
    PK_OS_ASKED_TO_STOP, /* the command, if one is running, has got the signal too */
};

struct pk_os_supervisor *pk_os_supervisor_open(struct pk_error *err);
/* Starts its one command. */
bool pk_os_supervisor_start(struct pk_os_supervisor *supervisor, const struct pk_os_command *command,
                            struct pk_error *err);
enum pk_os_event pk_os_supervisor_wait(struct pk_os_supervisor *supervisor, int64_t duration_ms);
/* Returns how the command ended. For one that is still running, that is as if by the last signal passed on;
 * with no command the status is 0. The signals stay held back, so that a second Ctrl-C cannot keep the result
 * from being written. Closing NULL is harmless. */
struct pk_os_exit pk_os_supervisor_close(struct pk_os_supervisor *supervisor);

#endif
