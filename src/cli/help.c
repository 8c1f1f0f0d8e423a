/* Help and the version, made from the tables of commands and flags. */
#include <stdio.h>

#include "base/str.h"
#include "cli/commands/commands.h"
#include "cli/help.h"

enum {
    HELP_COLUMN = 34,
    LINE_WIDTH = 100,
    LLVM_RELEASE_MATCHED = 22, // whose command line profkit follows
};

static void print_wrapped(int column, const char *text) {
    if (column >= HELP_COLUMN) column = LINE_WIDTH; // a long flag has its line to itself
    struct pk_str rest = pk_str_of(text);
    for (struct pk_str word = pk_str_next_word(&rest); word.len; word = pk_str_next_word(&rest)) {
        if (column + 1 + (int)word.len > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", PK_MAX(HELP_COLUMN - column, 1), "", PK_STR_ARGS(word));
    }
    putchar('\n');
}

const struct cli_group *cli_group_at(const struct cli_command *command, size_t index) {
    size_t n_own = 0;
    while (command->groups[n_own]) n_own++;
    if (index < n_own) return command->groups[index];
    return index == n_own ? &cli_general_group : NULL;
}

static void print_group(const struct cli_group *group, bool with_hidden) {
    bool titled = false;
    for (const struct cli_flag *flag = group->flags; flag < group->flags + group->n_flags; flag++) {
        if (flag->hidden && !with_hidden) continue;
        if (!titled) printf("\n%s:\n", group->title);
        titled = true;
        int column = printf("  ");
        if (flag->alias) column += printf("%s%s, ", cli_dashes(flag->alias), flag->alias);
        column += printf("%s%s", cli_dashes(flag->name), flag->name);
        if (flag->value_name) column += printf("=%s", flag->value_name);
        print_wrapped(column, flag->help);
    }
}

void cli_print_help(const char *program, const struct cli_command *command, bool with_hidden) {
    printf("%s.\n\nUsage: %s %s %s\n\nExamples:\n", command->summary, program, command->name, command->usage);
    struct pk_str rest = pk_str_of(command->examples), line;
    while (pk_str_cut(rest, '\n', &line, &rest)) printf("  %.*s\n", PK_STR_ARGS(line));
    if (command->subcommands) puts("\nCommands:");
    for (const struct cli_command *const *sub = command->subcommands; sub && *sub; sub++)
        printf("  %-10s %s\n", cli_last_word(*sub), (*sub)->summary);
    const struct cli_group *group;
    for (size_t i = 0; (group = cli_group_at(command, i)); i++) print_group(group, with_hidden);
}

void cli_print_overview(const char *program) {
    printf("The " CLI_PURPOSE ".\n\nUsage: %s COMMAND [FLAGS] ...\n\nCommands:\n", program);
    for (const struct cli_command *const *command = cli_commands; *command; command++)
        printf("  %-10s %s\n", (*command)->name, (*command)->summary);
    printf("\n'%s COMMAND --help' describes one.\n", program);
}

void cli_print_version(const char *program) {
    // Build scripts search for these words, and compare the number with their compiler's.
    if (pk_str_contains(pk_str_of(program), PK_STR("llvm-"))) {
        unsigned release = cli_ambient_llvm_release(program);
        printf("LLVM version %u.0.0\n  Compatible: this is ", release ? release : LLVM_RELEASE_MATCHED);
    }
    printf("profkit %s\n", pk_version());
}
