/* Tells the kinds of profile apart, so that --sample is optional. */
#ifndef PK_CLI_COMMANDS_DETECT_KIND_H
#define PK_CLI_COMMANDS_DETECT_KIND_H

#include "profkit/merge.h"

enum cli_profile_kind {
    CLI_KIND_DETECT,
    CLI_KIND_INSTR,
    CLI_KIND_SAMPLE,
    CLI_KIND_MEMORY
};

/* Replaces CLI_KIND_DETECT by the kind of the first input that tells, else by instrumentation.
 * Standard input and the shell's <(...) stay readable; a named pipe is not looked at. */
bool cli_detect_kind(const struct pk_merge_input *inputs, size_t n_inputs, bool needs_one_readable,
                     enum cli_profile_kind *kind, struct pk_error *err);

#endif
