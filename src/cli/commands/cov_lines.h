/* The flags of `profkit cov` that llvm-cov lacks: which lines count, and how many of them must be covered. */
#ifndef PK_CLI_COMMANDS_COV_LINES_H
#define PK_CLI_COMMANDS_COV_LINES_H

#include "cli/cli.h"
#include "profkit/coverage_lines.h"

extern const struct cli_group cli_cov_lines_group, cli_cov_threshold_group;

/* Fills the options of a line filter from the first group, on top of what the caller has set. */
void cli_cov_take_line_flags(const struct cli_args *args, struct pk_cov_line_filter_opts *opts);

/* Refuses a threshold that is no percentage. */
bool cli_cov_check_threshold_flags(const struct cli_args *args, struct pk_error *err);
bool cli_cov_has_threshold(const struct cli_args *args);
/* Prints an error for each threshold that the totals miss. `gap` is NULL, or says what the totals lack, and
 * then they cannot pass. Returns the exit status. */
int cli_cov_apply_thresholds(const struct cli_args *args, const struct pk_cov_summary *totals,
                             const char *gap);

#endif
