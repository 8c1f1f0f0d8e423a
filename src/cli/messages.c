#include <stdarg.h>
#include <stdio.h>

#include "base/printable.h"
#include "base/str.h"
#include "cli/advice.h"
#include "cli/cli.h"
#include "cli/progress.h"
#include "os/file.h"
#include "os/terminal.h"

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
    return pk_os_is_screen(PK_OS_STDERR);
}

static bool is_colored(void) {
    if (coloring != COLOR_IF_TERMINAL) return coloring == COLOR_ALWAYS;
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && cli_stderr_is_screen();
}

enum {
    MAX_MESSAGE_BYTES = 4096
};

/* A message may quote names and paths, and often reaches a terminal even through a pipe. This does not use a
 * pk_buffer, as the message may be that memory has run out. */
static void escape(char *escaped, struct pk_str text) {
    while (text.len) {
        size_t n_plain = pk_printable_prefix(text, true);
        memcpy(escaped, text.ptr, n_plain);
        escaped += n_plain;
        if (n_plain == text.len) break;
        escaped += snprintf(escaped, sizeof "\\xff", "\\x%02x", (uint8_t)text.ptr[n_plain]);
        text = pk_str_slice(text, n_plain + 1, text.len);
    }
    *escaped = '\0';
}

/* One write for each message, so that those of parallel jobs do not interleave. */
static void print_message(const char *label, const char *color, const char *format, va_list args) {
    char unescaped[MAX_MESSAGE_BYTES], text[MAX_MESSAGE_BYTES * sizeof "\\xff"];
    vsnprintf(unescaped, sizeof unescaped, format, args);
    cli_add_advice(unescaped, sizeof unescaped);
    escape(text, pk_str_of(unescaped));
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
