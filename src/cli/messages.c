#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/progress.h"

#define BOLD_RED "\033[1;31m"
#define BOLD_MAGENTA "\033[1;35m"
#define PLAIN "\033[0m"

static enum {
    COLOR_IF_TERMINAL,
    COLOR_NEVER,
    COLOR_ALWAYS
} coloring;

void cli_set_color(bool colored) {
    coloring = colored ? COLOR_ALWAYS : COLOR_NEVER;
}

bool cli_stderr_is_screen(void) {
    const char *terminal = getenv("TERM");
    return terminal && *terminal && strcmp(terminal, "dumb") != 0 && isatty(STDERR_FILENO);
}

static bool is_colored(void) {
    if (coloring != COLOR_IF_TERMINAL) return coloring == COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && cli_stderr_is_screen();
}

/* One write for each message, so that those of parallel jobs do not interleave. */
static void print_message(const char *label, const char *color, const char *format, va_list args) {
    char text[4096];
    vsnprintf(text, sizeof text, format, args);
    bool colored = is_colored();
    cli_progress_pause();
    fprintf(stderr, "%s%s:%s %s\n", colored ? color : "", label, colored ? PLAIN : "", text);
    cli_progress_resume();
}

int cli_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message("error", BOLD_RED, format, args);
    va_end(args);
    return 1;
}

int cli_fail(const struct pk_error *err) {
    return cli_error("%s", err->message);
}

void cli_warning(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message("warning", BOLD_MAGENTA, format, args);
    va_end(args);
}

void cli_print_warning(void *context, const struct pk_error *warning) {
    (void)context;
    cli_warning("%s", warning->message);
}
