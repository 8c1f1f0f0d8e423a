#include "cli/advice.h"

#include <string.h>

/* A phrase must be long enough to be in no other message, and must be whole in one string of the source,
 * where a test looks for it. */
static const struct advice {
    const char *in_library, *on_command_line;
} all_advice[] = {
    {"branch stacks made in software need none", "--method=software needs none"},
};

static void replace(char *message, size_t size, const struct advice *advice) {
    char *found = strstr(message, advice->in_library);
    if (!found) return;
    size_t old_length = strlen(advice->in_library), new_length = strlen(advice->on_command_line);
    if (strlen(message) - old_length + new_length >= size) return;
    memmove(found + new_length, found + old_length, strlen(found + old_length) + 1);
    memcpy(found, advice->on_command_line, new_length);
}

void cli_add_advice(char *message, size_t size) {
    for (size_t i = 0; i < sizeof all_advice / sizeof *all_advice; i++)
        replace(message, size, &all_advice[i]);
}
