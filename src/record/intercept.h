/* Runs a command, and lets the caller see and extend the command line of every program that it starts,
 * however that program was named and whoever started it. x86-64 Linux only. */
#ifndef PK_RECORD_INTERCEPT_H
#define PK_RECORD_INTERCEPT_H

#include "os/process.h"

/* A program that is loaded and has not run yet. The strings last until the callback returns. */
struct pk_exec {
    const char *path;      /* without symbolic links; for a script, that of its interpreter */
    const char *directory; /* its working directory */
    const char *const *words;
    size_t n_words;
    const char *const *settings; /* its environment */
    size_t n_settings;
};

/* Zeros change nothing. */
struct pk_exec_edit {
    const char *const *words; /* are inserted before word number `position` */
    size_t n_words, position;
    const char *setting; /* "NAME=VALUE", to add to its environment */
    bool stops_watching; /* neither the program nor what it starts is shown to the callback again */
};

/* Returning false kills the program, and makes pk_intercept fail with `err` once the command has ended. */
typedef bool pk_exec_fn(void *context, const struct pk_exec *exec, struct pk_exec_edit *edit,
                        struct pk_error *err);

/* Like pk_os_run. The callback runs on another thread, one call at a time, and must start no process. */
bool pk_intercept(const struct pk_os_command *command, pk_exec_fn *on_exec, void *context,
                  struct pk_os_exit *exit, struct pk_error *err);

#endif
