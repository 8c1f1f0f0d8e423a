/* The command line for raw profiles that hold only counters. */
#ifndef PK_CLI_COMMANDS_CORRELATE_H
#define PK_CLI_COMMANDS_CORRELATE_H

#include "cli/commands/show_kinds.h"
#include "profkit/correlate.h"

extern const struct cli_group cli_merge_correlation_group;
/* Leaves `*correlator` NULL if no flag asks for one. */
bool cli_open_correlator(const struct cli_args *args, const char *output, pk_correlator **correlator,
                         struct pk_error *err);

extern const struct cli_group cli_show_correlation_group;
/* Reports on the file of --debug-info. As in llvm-profdata, it takes the place of a profile. */
bool cli_show_debug_info(const struct cli_show *show, struct pk_error *err);

#endif
