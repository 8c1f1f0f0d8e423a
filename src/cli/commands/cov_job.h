/* The steps that the subcommands of `profkit cov` share: init, add the inputs, load, write, deinit. Between
 * the steps, a subcommand may change the options. */
#ifndef PK_CLI_COMMANDS_COV_JOB_H
#define PK_CLI_COMMANDS_COV_JOB_H

#include "cli/commands/cov_flags.h"
#include "merge/unfinished.h"
#include "os/clock.h"
#include "profkit/coverage_lines.h"

struct cli_cov_job {
    const struct cli_args *args;
    PK_VEC(struct pk_cov_binary) binaries;
    PK_VEC(struct pk_merge_input) profiles;
    struct pk_unfinished unfinished;
    cli_strings sources; /* files, with their directories expanded */

    struct pk_cov_mappings_opts mappings_opts;
    struct pk_cov_opts opts; /* loading adds what `write_opts` needs to this */
    struct pk_cov_write_opts write_opts;

    pk_cov_line_filter *line_filter; /* NULL if all lines count */
    pk_cov_mappings *mappings;
    pk_cov *cov;
    const char *gap; /* why the report may lack code that the user means to measure, or NULL */

    int64_t profile_time_ns; /* of the newest */
    char created_time[PK_OS_TIME_TEXT_BYTES];
    struct pk_arena arena;
};

/* Finds the format that `command`, such as "export", writes for a word of --format. A NULL command is any. */
bool cli_cov_find_format(const char *command, const char *name, enum pk_cov_format *format,
                         struct pk_error *err);

/* Fills the options from whichever groups of cov_flags.h the command has, and adds the sources of --sources.
 * It must have the common group. Call cli_cov_deinit whatever the result. */
bool cli_cov_init(struct cli_cov_job *job, const struct cli_args *args, enum pk_cov_format format,
                  struct pk_error *err);
/* For a command with cli_cov_lines_group. `opts` has the command's defaults. */
bool cli_cov_choose_lines(struct cli_cov_job *job, struct pk_cov_line_filter_opts opts, struct pk_error *err);
void cli_cov_deinit(struct cli_cov_job *job);

/* The paths are borrowed. */
bool cli_cov_add_binaries(struct cli_cov_job *job, const char *const *paths, size_t n_paths,
                          struct pk_error *err);
/* Each takes a file or a directory. */
bool cli_cov_add_profile(struct cli_cov_job *job, const char *path, struct pk_error *err);
bool cli_cov_add_source(struct cli_cov_job *job, const char *path, struct pk_error *err);
/* For a command with the input group: its binaries and profiles. As in llvm-cov, the first operand is a
 * binary and the others are sources. */
bool cli_cov_add_inputs(struct cli_cov_job *job, struct pk_error *err);

/* Reads `mappings`, unless that is done already. */
bool cli_cov_load_mappings(struct cli_cov_job *job, struct pk_error *err);
/* Does that, evaluates `cov` from the profiles, and runs any demangler. */
bool cli_cov_load(struct cli_cov_job *job, struct pk_error *err);
bool cli_cov_write(struct cli_cov_job *job, const char *path, struct pk_error *err);

#endif
