#include "cli/advice.h"

#include <string.h>

/* A phrase must be long enough to be in no other message, and must be whole in one string of the source,
 * where a test looks for it. */
static const struct advice {
    const char *in_library, *on_command_line;
} all_advice[] = {
    {"branch stacks made in software need none", "--method=software needs none"},
    {"a lenient failure mode merges the rest", "--failure-mode=all merges the rest"},
    {"the allowed percentage, ", "--max-loss="},
    {"or a list of them", "or a list with -f"},
    {"gcc's format is for sample profiles", "--gcc is for sample profiles"},
    {"watch the directory that it is in",
     "run 'profkit merge --watch DIR -o FILE -- true' on the directory that it is in"},
    {"give the same limits as before", "give the same --temporal-profile flags as before"},
    {", which is needed only to detect its kind", " (with --instr or --sample none is needed)"},
    {"normalising reads each input twice", "--normalize reads each input twice"},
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
