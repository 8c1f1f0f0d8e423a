/* The command line for sample profiles. */
#ifndef PK_CLI_COMMANDS_SAMPLE_H
#define PK_CLI_COMMANDS_SAMPLE_H

#include "cli/commands/show_kinds.h"
#include "sample/summary.h"

/* sample_flags.c: how sample profiles are read and summarised, for any command that reads them. */
extern const struct cli_group cli_sample_group;
/* These need the group among the command's. Warnings go to stderr. */
struct pk_sample_read_opts cli_sample_read_opts(const struct cli_args *args);
/* For a command that uses neither the cold threshold nor the symbol list. */
void cli_sample_warn_of_trimming_flags(const struct cli_args *args, const char *subject);
bool cli_sample_takes_no_symbols(const struct cli_args *args);
bool cli_sample_summarizes_by_context(const struct cli_args *args);
/* The cutoff that tells which contexts are cold. It is unset if `*cold_count` is given in its place. */
struct pk_setting cli_sample_cold_cutoff(const struct cli_args *args, uint64_t *cold_count);

/* show_sample.c */
extern const struct cli_group cli_show_sample_group;
bool cli_show_lists_symbols(const struct cli_args *args);
bool cli_show_samples(const struct cli_show *show, struct pk_error *err);

#endif
