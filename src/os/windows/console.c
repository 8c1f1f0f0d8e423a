/* The program's start, its console, and Ctrl-C. */
#include <fcntl.h>
#include <io.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/path.h"
#include "os/signals.h"
#include "os/start.h"
#include "os/terminal.h"
#include "os/windows/win32.h"

/* The C library's own splitting of the command line, which no header declares. */
int __wgetmainargs(int *argc, wchar_t ***argv, wchar_t ***environment, int expands_wildcards, int *new_mode);

/* The console outlives the process, so it gets its code page back. 0 if there is no console. */
static UINT original_code_page;

static void restore_console(void) {
    if (original_code_page) SetConsoleOutputCP(original_code_page);
}

/* "C:\bin\LLVM-COV.EXE" is "llvm-cov". */
static char *bare_name(char *path) {
    char *name = _strlwr((char *)pk_os_base_name(path)), *suffix = strrchr(name, '.');
    if (suffix && strcmp(suffix, ".exe") == 0) *suffix = '\0';
    return name;
}

bool pk_os_start(int *argc, char ***argv) {
    for (int fd = PK_OS_STDIN; fd <= PK_OS_STDERR; fd++) _setmode(fd, _O_BINARY);
    if (pk_os_is_terminal(PK_OS_STDOUT) || pk_os_is_terminal(PK_OS_STDERR)) {
        original_code_page = GetConsoleOutputCP();
        SetConsoleOutputCP(CP_UTF8);
        atexit(restore_console);
    }

    wchar_t **words, **environment;
    if (__wgetmainargs(argc, &words, &environment, false, &(int){0}) != 0) return false;
    *argv = calloc((size_t)*argc + 1, sizeof **argv);
    if (!*argv) return false;
    for (int i = 0; i < *argc; i++) {
        (*argv)[i] = pk_win32_narrow(words[i]);
        if (!(*argv)[i]) return false;
    }
    if (*argc > 0) (*argv)[0] = bare_name((*argv)[0]);
    return true;
}

bool pk_os_is_terminal(int fd) {
    DWORD mode;
    return GetConsoleMode(pk_win32_handle(fd), &mode);
}

/* A console understands them once it is asked to. */
bool pk_os_is_screen(int fd) {
    DWORD mode;
    if (!GetConsoleMode(pk_win32_handle(fd), &mode)) return false;
    return SetConsoleMode(pk_win32_handle(fd), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}

unsigned pk_os_terminal_columns(int fd) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(pk_win32_handle(fd), &screen)) return 0;
    return (unsigned)(screen.srWindow.Right - screen.srWindow.Left + 1);
}

bool pk_os_is_in_background(int fd) {
    (void)fd;
    return false;
}

/* The handler runs in a thread of its own. A write to a closed pipe just fails. */
bool pk_os_catch_signals(void (*handler)(int number)) {
    signal(SIGINT, handler);
    signal(SIGBREAK, handler);
    return false;
}

void pk_os_ignore_closed_pipes(void) {
}

void pk_os_die_by_signal(int number) {
    (void)number;
    restore_console();
    ExitProcess(CONTROL_C_EXIT);
}
