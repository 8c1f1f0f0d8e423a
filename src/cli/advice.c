#include "cli/advice.h"

#include <string.h>

/* A phrase must be long enough to be in no other message, and must be whole in one string of the source,
 * where a test looks for it. */
static const struct advice {
    const char *in_library, *on_command_line;
} all_advice[] = {
    {"write the extbinary format", "write --extbinary"},
    {"read it with the discriminators of the base pass only",
     "add --profile-isfs --fs-discriminator-pass=Base"},
    {"add the program's symbols again by name", "give the program's symbols with --prof-sym-list"},
    {"for gcc, ask for its format", "for gcc, add --format=gcc"},
    {"name the build id to filter by", "give --filter-build-id"},
    {"temporal traces (a merge can drop them)",
     "temporal traces (--temporal-profile-max-trace-length=0 drops them)"},
    {"naming the LLVM release settles it", "--llvm-version=N chooses"},
    {"11 or 12, name the LLVM release", "11 or 12, give --llvm-version=N"},
    {"which the option of the previous version writes", "which --write-prev-version writes"},
    {"a heap profile needs the indexed format", "show --memory prints a heap profile"},
    {"merge it with the help of that program's file",
     "merge it with --debug-info=PROGRAM or --binary-file=PROGRAM, or find the program by build id with "
     "--debug-file-directory or --debuginfod"},
    {"or give the program's file", "or name the program with --debug-info or --binary-file"},
    {"use binary correlation", "use --binary-file or --correlate=binary"},
    {"or use its debug information for", "or use --debug-info for"},
    {"lifting the limit lists them all", "--max-debug-info-correlation-warnings=0 lists them all"},
    {"as the profiled binary", "with --profiled-binary"},
    {"or name a MemProf version to leave them out", "or give --memprof-version to leave them out"},
    {"again, keeping fewer traces", "with a lower --temporal-profile-trace-reservoir-size"},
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
    {"but counting coverage is for", "but --coverage is for"},
    {"check the profile's context-sensitive records", "add --cs to check the records of that pass"},
    {"replace the start of their paths", "give --source-prefix=OLD=NEW"},
    {"name it as such beside the program", "give it as --debug-binary beside the program"},
    {"choose one of those architectures", "choose one with --arch"},
    {"machine code, and these are counters",
     "machine code; `profkit show --counts` prints a function's counters"},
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
