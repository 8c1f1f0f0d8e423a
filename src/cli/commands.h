/* The commands. Each has a file of its own, and a row in main.c. */
#ifndef PK_CLI_COMMANDS_H
#define PK_CLI_COMMANDS_H

#include "cli/cli.h"

extern const struct cli_command cli_gen_command;
extern const struct cli_command cli_merge_command;
extern const struct cli_command cli_order_command;
extern const struct cli_command cli_overlap_command;
extern const struct cli_command cli_record_command;
extern const struct cli_command cli_show_command;
extern const struct cli_command cli_flags_command;
extern const struct cli_command cli_top_command;
extern const struct cli_command cli_diff_command;
extern const struct cli_command cli_graph_command;
extern const struct cli_command cli_export_command;
extern const struct cli_command cli_report_command;
extern const struct cli_command cli_check_command;
extern const struct cli_command cli_annotate_command;
extern const struct cli_command cli_prefetch_command;

#endif
