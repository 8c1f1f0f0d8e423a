/* The descriptions that are made from the tables of commands and flags. All go to standard output. */
#ifndef PK_CLI_HELP_H
#define PK_CLI_HELP_H

#include "cli/cli.h"

#define CLI_PURPOSE "profile-data toolchain for clang, rustc and gcc"

/* What goes before a flag's name or alias. */
static inline const char *cli_dashes(const char *name) {
    return name[1] ? "--" : "-";
}

/* help.c */
/* The command's own groups, then the general one, then NULL. */
const struct cli_group *cli_group_at(const struct cli_command *command, size_t index);
void cli_print_help(const char *program, const struct cli_command *command, bool with_hidden);
void cli_print_overview(const char *program);
void cli_print_version(const char *program);

/* help_man.c: without a command, the page of the program as a whole. */
void cli_print_man_page(const struct cli_command *command);

/* help_completion.c */
void cli_print_bash_completion(void);
void cli_print_zsh_completion(void);
void cli_print_fish_completion(void);

#endif
