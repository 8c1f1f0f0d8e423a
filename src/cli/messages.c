#include <stdarg.h>
#include <stdio.h>

#include "cli/cli.h"

/* One write for each message, so that those of parallel jobs do not interleave. */
static void print_message(const char *label, const char *format, va_list args) {
    char text[4096];
    vsnprintf(text, sizeof text, format, args);
    fprintf(stderr, "%s: %s\n", label, text);
}

int cli_error(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message("error", format, args);
    va_end(args);
    return 1;
}

int cli_fail(const struct pk_error *err) {
    return cli_error("%s", err->message);
}

void cli_warning(const char *format, ...) {
    va_list args;
    va_start(args, format);
    print_message("warning", format, args);
    va_end(args);
}

void cli_print_warning(void *context, const struct pk_error *warning) {
    (void)context;
    cli_warning("%s", warning->message);
}
