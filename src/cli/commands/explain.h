/* What the commands that explain a profile share: flags, opening the profiles, and the output. */
#ifndef PK_CLI_COMMANDS_EXPLAIN_H
#define PK_CLI_COMMANDS_EXPLAIN_H

#include "analysis/profile.h"
#include "cli/cli.h"
#include "report/printer.h"

/* Every such command has the first: -o, --no-demangle, --instr, --sample and --cs. Those that print tables
 * have the second too. */
extern const struct cli_group cli_explain_group, cli_json_group;

/* The values of cli_json_group. */
struct cli_table_flags {
    bool as_json, full_names;
};

enum {
    CLI_MAX_PROFILES = 2,
    CLI_GATE_FAILED = 2, /* the exit status when a threshold is passed; 1 is for errors */
};

struct cli_explanation {
    const struct cli_args *args;
    pk_profile *profiles[CLI_MAX_PROFILES]; /* the operands; NULL after the last */
    struct pk_printer printer;              /* not begun, so its `out` may take any other format */
    /* If this is not empty, it is printed as an error after the output, and the status is CLI_GATE_FAILED. */
    char failed_gate[512];
};

typedef bool cli_explain_fn(struct cli_explanation *job, struct pk_error *err);

/* Opens the operands, of which there must be `min_profiles` to `max_profiles`, and calls `explain`. The
 * output appears whole or not at all. Returns the exit status. */
int cli_explain(const struct cli_args *args, size_t min_profiles, size_t max_profiles,
                cli_explain_fn *explain);
/* The value of -o. */
const char *cli_explain_output(const struct cli_args *args);
/* Fails if the output is the same file as `input`. The operands are tested already. */
bool cli_explain_spares(const struct cli_args *args, const char *input, struct pk_error *err);

#endif
