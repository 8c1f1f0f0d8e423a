/* The commands. Each has a file of its own, and a row in main.c. */
#ifndef PK_CLI_COMMANDS_COMMANDS_H
#define PK_CLI_COMMANDS_COMMANDS_H

#include "cli/cli.h"

extern const struct cli_command cli_cov_command, cli_cov_run_command, cli_cov_tests_command;
extern const struct cli_command cli_gen_command;
extern const struct cli_command cli_merge_command;
extern const struct cli_command cli_order_command;
extern const struct cli_command cli_overlap_command;
extern const struct cli_command cli_pgo_command;
extern const struct cli_command cli_record_command;
extern const struct cli_command cli_show_command;
extern const struct cli_command cli_flags_command;
extern const struct cli_command cli_top_command;
extern const struct cli_command cli_diff_command;
extern const struct cli_command cli_graph_command;
extern const struct cli_command cli_export_command;
extern const struct cli_command cli_report_command;
extern const struct cli_command cli_check_command;
extern const struct cli_command cli_match_command;
extern const struct cli_command cli_annotate_command;
extern const struct cli_command cli_prefetch_command;
extern const struct cli_command cli_help_command;

/* In the order of the overview. Ends with NULL. */
extern const struct cli_command *const cli_commands[];

/* help_command.c */
const struct cli_command *cli_find_command(const char *name);
/* NULL if the command has none of that last word. */
const struct cli_command *cli_find_subcommand(const struct cli_command *command, const char *word);
/* These report the word, with the nearest command's name. They return the exit status. */
int cli_unknown_command(const char *program, const char *word);
int cli_unknown_subcommand(const char *program, const struct cli_command *command, const char *word);

#endif
