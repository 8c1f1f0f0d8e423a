/* The console passes Ctrl-C to every process on it, so there is nothing to pass on to a command. */
#include "os/process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/num.h"
#include "os/common/draft.h"
#include "os/common/native.h"
#include "os/pipe.h"
#include "os/signals.h"
#include "os/windows/win32.h"

enum {
    NOT_FOUND_STATUS = 127,
    NOT_RUNNABLE_STATUS = 126,
    INTERRUPTED_STATUS = PK_OS_SIGNAL_STATUS + SIGINT,
    LONG_WAIT_MS = 1000000,
};

struct pk_os_supervisor {
    HANDLE child; /* NULL if none is running */
    int status;
    bool got_interrupt;
};

/* The console's handler takes no context. */
static HANDLE stop_request;

static BOOL WINAPI note_stop_request(DWORD event) {
    return (event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT) && SetEvent(stop_request);
}

static void hold_back_stop_requests(void) {
    if (!stop_request) stop_request = CreateEventW(NULL, FALSE, FALSE, NULL);
    SetConsoleCtrlHandler(note_stop_request, TRUE);
}

/* ---- Starting ---- */

/* The system hands these to cmd.exe, which reads their words by rules of its own. It ignores final dots and
 * spaces. */
static bool is_batch_file(const char *program) {
    size_t length = strlen(program);
    while (length && strchr(". ", program[length - 1])) length--;
    if (length < strlen(".bat")) return false;
    const char *suffix = program + length - strlen(".bat");
    return _strnicmp(suffix, ".bat", strlen(".bat")) == 0 || _strnicmp(suffix, ".cmd", strlen(".cmd")) == 0;
}

static bool check_batch_words(const struct pk_os_command *command, struct pk_error *err) {
    for (size_t i = 0; is_batch_file(command->words[0]) && i < command->n_words; i++)
        if (strpbrk(command->words[i], "\"%\r\n"))
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "%s: a batch file cannot be given a quote, a %% or a line break unchanged; put "
                           "'%s' in the file",
                           command->words[0],
                           pk_excerpt((struct pk_str){command->words[i], strlen(command->words[i])}).text);
    return true;
}

/* Quotes a word so that the C library's start-up gives it back. Backslashes are special only before a quote.
 */
static char *append_word(char *end, const char *word, bool is_program, bool is_for_batch) {
    bool needs_quotes =
        !*word || strpbrk(word, " \t\n\v\"") || (is_for_batch && strpbrk(word, "&|<>^(),;=!"));
    size_t n_backslashes = 0;
    if (needs_quotes) *end++ = '"';
    for (const char *c = word; *c; c++) {
        for (size_t i = 0; *c == '"' && i <= n_backslashes; i++) *end++ = '\\';
        n_backslashes = *c == '\\' ? n_backslashes + 1 : 0;
        *end++ = is_program && *c == '/' ? '\\' : *c;
    }
    for (size_t i = 0; needs_quotes && i < n_backslashes; i++) *end++ = '\\';
    if (needs_quotes) *end++ = '"';
    return end;
}

static wchar_t *make_command_line(const struct pk_os_command *command) {
    size_t size = 1;
    for (size_t i = 0; i < command->n_words; i++) size += 2 * strlen(command->words[i]) + sizeof "\"\"";
    char *line = calloc(size, 1), *end = line;
    if (!line) return NULL;
    for (size_t i = 0; i < command->n_words; i++) {
        if (i > 0) *end++ = ' ';
        end = append_word(end, command->words[i], i == 0, is_batch_file(command->words[0]));
    }
    wchar_t *wide = pk_win32_widen(line);
    free(line);
    return wide;
}

static bool apply_setting(const char *setting) {
    wchar_t *name = pk_win32_widen(setting);
    if (!name) return false;
    wchar_t *equals = wcschr(name, L'=');
    *equals = L'\0';
    bool ok = SetEnvironmentVariableW(name, equals + 1) || pk_win32_fail();
    free(name);
    return ok;
}

/* The system keeps the variables in the order that it wants, so the settings pass through our own. */
static wchar_t *make_environment(const struct pk_os_command *command) {
    wchar_t *own = GetEnvironmentStringsW();
    if (!own) return NULL;
    bool ok = true;
    for (size_t i = 0; ok && i < command->n_settings; i++) ok = apply_setting(command->settings[i]);
    wchar_t *changed = ok ? GetEnvironmentStringsW() : NULL;
    SetEnvironmentStringsW(own);
    FreeEnvironmentStringsW(own);
    return changed;
}

/* NULL for a stream that is closed. */
static HANDLE inheritable_copy(int fd) {
    HANDLE self = GetCurrentProcess(), copy;
    return DuplicateHandle(self, pk_win32_handle(fd), self, &copy, 0, TRUE, DUPLICATE_SAME_ACCESS) ? copy
                                                                                                   : NULL;
}

static bool spawn(struct pk_os_supervisor *supervisor, wchar_t *line, wchar_t *environment, int input,
                  int output) {
    STARTUPINFOW streams = {.cb = sizeof streams,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdInput = inheritable_copy(input),
                            .hStdOutput = inheritable_copy(output),
                            .hStdError = inheritable_copy(PK_OS_STDERR)};
    PROCESS_INFORMATION child;
    bool ok = CreateProcessW(NULL, line, NULL, NULL, TRUE, CREATE_UNICODE_ENVIRONMENT, environment, NULL,
                             &streams, &child);
    if (ok) {
        CloseHandle(child.hThread);
        supervisor->child = child.hProcess;
    } else {
        pk_win32_fail();
    }
    const HANDLE copies[] = {streams.hStdInput, streams.hStdOutput, streams.hStdError};
    for (size_t i = 0; i < PK_COUNT_OF(copies); i++)
        if (copies[i]) CloseHandle(copies[i]);
    return ok;
}

static bool start(struct pk_os_supervisor *supervisor, const struct pk_os_command *command, int input,
                  int output, struct pk_error *err) {
    if (command->n_words == 0) {
        supervisor->status = NOT_FOUND_STATUS;
        return pk_fail(err, PK_ERR_ARGUMENT, "no command given");
    }
    if (!check_batch_words(command, err)) {
        supervisor->status = NOT_RUNNABLE_STATUS;
        return false;
    }
    if (output == PK_OS_STDOUT && command->prints_to_stderr) output = PK_OS_STDERR;
    wchar_t *line = make_command_line(command), *environment = make_environment(command);
    errno = ENOMEM;
    bool ok = line && environment && spawn(supervisor, line, environment, input, output);
    if (!ok) {
        supervisor->status = errno == ENOENT ? NOT_FOUND_STATUS : NOT_RUNNABLE_STATUS;
        pk_error_from_errno(err, command->words[0], "run");
    }
    free(line);
    if (environment) FreeEnvironmentStringsW(environment);
    return ok;
}

/* ---- Waiting ---- */

static void reap(struct pk_os_supervisor *supervisor) {
    DWORD status = NOT_RUNNABLE_STATUS;
    GetExitCodeProcess(supervisor->child, &status);
    CloseHandle(supervisor->child);
    supervisor->child = NULL;
    supervisor->status = status == CONTROL_C_EXIT ? INTERRUPTED_STATUS : (int)status;
}

enum pk_os_event pk_os_supervisor_wait(struct pk_os_supervisor *supervisor, int64_t duration_ms) {
    const HANDLE awaited[] = {stop_request, supervisor->child};
    DWORD timeout_ms = (DWORD)PK_MIN(PK_MAX(duration_ms, 0), INFINITE - 1);
    DWORD result = WaitForMultipleObjects(supervisor->child ? 2 : 1, awaited, FALSE, timeout_ms);
    if (result == WAIT_TIMEOUT) return PK_OS_TIMED_OUT;
    if (result == WAIT_OBJECT_0 + 1) {
        reap(supervisor);
        return PK_OS_COMMAND_ENDED;
    }
    if (supervisor->child) {
        supervisor->got_interrupt = true;
        supervisor->status = INTERRUPTED_STATUS;
    }
    return PK_OS_ASKED_TO_STOP;
}

static struct pk_os_exit exit_of(const struct pk_os_supervisor *supervisor) {
    return (struct pk_os_exit){supervisor->status,
                               supervisor->got_interrupt && supervisor->status == INTERRUPTED_STATUS};
}

struct pk_os_supervisor *pk_os_supervisor_open(struct pk_error *err) {
    struct pk_os_supervisor *supervisor = calloc(1, sizeof *supervisor);
    if (!supervisor) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    hold_back_stop_requests();
    return supervisor;
}

bool pk_os_supervisor_start(struct pk_os_supervisor *supervisor, const struct pk_os_command *command,
                            struct pk_error *err) {
    return start(supervisor, command, PK_OS_STDIN, PK_OS_STDOUT, err);
}

struct pk_os_exit pk_os_supervisor_close(struct pk_os_supervisor *supervisor) {
    if (!supervisor) return (struct pk_os_exit){0};
    struct pk_os_exit exit = exit_of(supervisor);
    if (supervisor->child) CloseHandle(supervisor->child);
    free(supervisor);
    return exit;
}

static bool run(const struct pk_os_command *command, int input, int output, struct pk_os_exit *exit,
                struct pk_error *err) {
    struct pk_os_supervisor supervisor = {0};
    hold_back_stop_requests();
    bool has_started = start(&supervisor, command, input, output, err);
    while (supervisor.child) pk_os_supervisor_wait(&supervisor, LONG_WAIT_MS);
    SetConsoleCtrlHandler(note_stop_request, FALSE);
    *exit = exit_of(&supervisor);
    return has_started;
}

bool pk_os_run(const struct pk_os_command *command, struct pk_os_exit *exit, struct pk_error *err) {
    return run(command, PK_OS_STDIN, PK_OS_STDOUT, exit, err);
}

static bool read_file(int fd, struct pk_str *bytes) {
    struct pk_os_status status;
    if (!pk_os_status_of(fd, &status)) return false;
    *bytes = (struct pk_str){pk_read_start(fd, status.size_bytes), status.size_bytes};
    return bytes->ptr != NULL;
}

/* Nameless files stand in for pipes, with which each side could wait for the other to read. */
bool pk_os_run_filter(const struct pk_os_command *command, struct pk_str input, struct pk_str *output,
                      struct pk_os_exit *exit, struct pk_error *err) {
    *output = (struct pk_str){0};
    *exit = (struct pk_os_exit){.status = NOT_RUNNABLE_STATUS};
    int to = pk_os_open_scratch();
    int from = to < 0 ? -1 : pk_os_open_scratch();
    bool ok = from >= 0 && pk_os_write_all(to, input.ptr, input.len) && pk_native_seek(to, 0);
    if (!ok) pk_error_from_errno(err, command->words[0], "store its input in a temporary file");
    if (ok) ok = run(command, to, from, exit, err);
    if (ok && !read_file(from, output)) ok = pk_fail_errno(err, command->words[0], "read its output");
    pk_os_close(to);
    pk_os_close(from);
    return ok;
}
