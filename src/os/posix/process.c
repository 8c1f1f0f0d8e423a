#include "os/process.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/posix/posix.h"
#include "os/signals.h"

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

enum {
    NOT_FOUND_STATUS = 127,
    NOT_RUNNABLE_STATUS = 126,
    LONG_WAIT_MS = 1000000,
};

struct pk_os_supervisor {
    sigset_t awaited, original_mask;
    pid_t child; /* 0 if none is running */
    int status;
    bool got_interrupt;
};

static void hold_back_signals(struct pk_os_supervisor *supervisor) {
    *supervisor = (struct pk_os_supervisor){0};
    sigset_t *awaited = &supervisor->awaited;
    sigemptyset(awaited);
    sigaddset(awaited, SIGINT);
    sigaddset(awaited, SIGTERM);
    sigaddset(awaited, SIGCHLD);
    struct sigaction hang_up;
    bool is_under_nohup = sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler == SIG_IGN;
    if (!is_under_nohup) sigaddset(awaited, SIGHUP);
    signal(SIGCHLD, SIG_DFL); // where it is ignored, the command's status is lost
    sigset_t blocked = *awaited;
    sigaddset(&blocked, SIGPIPE); // Ctrl-C also ends whatever reads our messages
    pthread_sigmask(SIG_BLOCK, &blocked, &supervisor->original_mask);
}

static bool is_overridden(const char *variable, const struct pk_os_command *command) {
    size_t name_length = strcspn(variable, "=");
    for (size_t i = 0; i < command->n_settings; i++)
        if (strncmp(variable, command->settings[i], name_length + 1) == 0) return true;
    return false;
}

/* These two return a list that ends in NULL and borrows its strings. */
static const char **list_environment(const struct pk_os_command *command) {
    size_t n_inherited = 0, n_listed = 0;
    while (environ[n_inherited]) n_inherited++;
    const char **list = calloc(n_inherited + command->n_settings + 1, sizeof *list);
    if (!list) return NULL;
    for (size_t i = 0; i < n_inherited; i++)
        if (!is_overridden(environ[i], command)) list[n_listed++] = environ[i];
    for (size_t i = 0; i < command->n_settings; i++) list[n_listed++] = command->settings[i];
    return list;
}

static const char **list_words(const struct pk_os_command *command) {
    const char **list = calloc(command->n_words + 1, sizeof *list);
    for (size_t i = 0; list && i < command->n_words; i++) list[i] = command->words[i];
    return list;
}

/* Returns 0 or an errno value. The descriptors become the command's standard input and output; with -1 it
 * shares ours. */
static int spawn(struct pk_os_supervisor *supervisor, const char **words, const char **environment, int input,
                 int output) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    int failure = posix_spawnattr_init(&attributes);
    if (failure) return failure;
    posix_spawnattr_setsigmask(&attributes, &supervisor->original_mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    failure = posix_spawn_file_actions_init(&actions);
    if (!failure) {
        if (input >= 0) failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
        if (!failure && output >= 0)
            failure = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
        if (!failure)
            failure = posix_spawnp(&supervisor->child, words[0], &actions, &attributes, (char **)words,
                                   (char **)environment);
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool start(struct pk_os_supervisor *supervisor, const struct pk_os_command *command, int input,
                  int output, struct pk_error *err) {
    if (command->n_words == 0) {
        supervisor->status = NOT_FOUND_STATUS;
        return pk_fail(err, PK_ERR_ARGUMENT, "no command given");
    }
    const char **words = list_words(command), **environment = list_environment(command);
    if (output < 0 && command->prints_to_stderr) output = STDERR_FILENO;
    int failure = words && environment ? spawn(supervisor, words, environment, input, output) : ENOMEM;
    free(words);
    free(environment);
    if (!failure) return true;
    supervisor->child = 0;
    supervisor->status = failure == ENOENT ? NOT_FOUND_STATUS : NOT_RUNNABLE_STATUS;
    errno = failure;
    return pk_fail_errno(err, command->words[0], "run");
}

static bool reap(struct pk_os_supervisor *supervisor) {
    int status;
    if (!supervisor->child || waitpid(supervisor->child, &status, WNOHANG) != supervisor->child) return false;
    supervisor->child = 0;
    supervisor->status = WIFEXITED(status) ? WEXITSTATUS(status) : PK_OS_SIGNAL_STATUS + WTERMSIG(status);
    return true;
}

static void pass_on(struct pk_os_supervisor *supervisor, struct pk_posix_signal received) {
    if (!received.is_ctrl_c) kill(supervisor->child, received.number); // the terminal tells the whole group
    supervisor->got_interrupt |= received.number == SIGINT;
    supervisor->status = PK_OS_SIGNAL_STATUS + received.number;
}

enum pk_os_event pk_os_supervisor_wait(struct pk_os_supervisor *supervisor, int64_t duration_ms) {
    int64_t wake_ms = pk_os_now_ms() + duration_ms;
    for (int64_t left_ms = duration_ms; left_ms > 0; left_ms = wake_ms - pk_os_now_ms()) {
        struct pk_posix_signal received = pk_posix_await_signal(&supervisor->awaited, left_ms);
        if (!received.number) continue;
        if (received.number != SIGCHLD) {
            if (supervisor->child) pass_on(supervisor, received);
            return PK_OS_ASKED_TO_STOP;
        }
        if (reap(supervisor)) return PK_OS_COMMAND_ENDED;
    }
    return PK_OS_TIMED_OUT;
}

static struct pk_os_exit exit_of(const struct pk_os_supervisor *supervisor) {
    bool died_of_interrupt = supervisor->status == PK_OS_SIGNAL_STATUS + SIGINT;
    return (struct pk_os_exit){supervisor->status, supervisor->got_interrupt && died_of_interrupt};
}

struct pk_os_supervisor *pk_os_supervisor_open(struct pk_error *err) {
    struct pk_os_supervisor *supervisor = malloc(sizeof *supervisor);
    if (!supervisor) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    hold_back_signals(supervisor);
    return supervisor;
}

bool pk_os_supervisor_start(struct pk_os_supervisor *supervisor, const struct pk_os_command *command,
                            struct pk_error *err) {
    return start(supervisor, command, -1, -1, err);
}

struct pk_os_exit pk_os_supervisor_close(struct pk_os_supervisor *supervisor) {
    if (!supervisor) return (struct pk_os_exit){0};
    struct pk_os_exit exit = exit_of(supervisor);
    free(supervisor);
    return exit;
}

static bool run(const struct pk_os_command *command, int input, int output, struct pk_os_exit *exit,
                struct pk_error *err) {
    struct pk_os_supervisor supervisor;
    hold_back_signals(&supervisor);
    bool has_started = start(&supervisor, command, input, output, err);
    while (supervisor.child) pk_os_supervisor_wait(&supervisor, LONG_WAIT_MS);
    pthread_sigmask(SIG_SETMASK, &supervisor.original_mask, NULL);
    *exit = exit_of(&supervisor);
    return has_started;
}

bool pk_os_run(const struct pk_os_command *command, struct pk_os_exit *exit, struct pk_error *err) {
    return run(command, -1, -1, exit, err);
}

static bool fill_file(FILE *file, struct pk_str bytes) {
    if (!pk_os_write_all(fileno(file), bytes.ptr, bytes.len)) return false;
    return lseek(fileno(file), 0, SEEK_SET) == 0;
}

static bool read_file(FILE *file, struct pk_str *bytes) {
    struct pk_os_status status;
    if (!pk_os_status_of(fileno(file), &status)) return false;
    if (fseek(file, 0, SEEK_SET) != 0) return false;
    char *content = malloc(status.size_bytes + 1);
    if (!content) return false;
    *bytes = (struct pk_str){content, fread(content, 1, status.size_bytes, file)};
    if (!ferror(file)) return true;
    free(content);
    *bytes = (struct pk_str){0};
    return false;
}

/* Nameless files stand in for pipes, with which each side could wait for the other to read. */
bool pk_os_run_filter(const struct pk_os_command *command, struct pk_str input, struct pk_str *output,
                      struct pk_os_exit *exit, struct pk_error *err) {
    *output = (struct pk_str){0};
    *exit = (struct pk_os_exit){.status = NOT_RUNNABLE_STATUS};
    FILE *to = tmpfile();
    FILE *from = to ? tmpfile() : NULL;
    bool ok = from && fill_file(to, input);
    if (!ok) pk_error_from_errno(err, command->words[0], "store its input in a temporary file");
    if (ok) ok = run(command, fileno(to), fileno(from), exit, err);
    if (ok && !read_file(from, output)) ok = pk_fail_errno(err, command->words[0], "read its output");
    if (to) fclose(to);
    if (from) fclose(from);
    return ok;
}
