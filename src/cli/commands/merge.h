/* `merge`: each merge_*.c has one group of flags, and turns it into options for the library's pipeline. */
#ifndef PK_CLI_COMMANDS_MERGE_H
#define PK_CLI_COMMANDS_MERGE_H

#include "cli/cli.h"
#include "profkit/pipeline.h"

/* The options, and what they point to. */
struct cli_merge {
    const struct cli_args *args;
    struct pk_merge_opts opts;
    struct pk_instr_merge_opts instr_read;
    struct pk_instr_write_opts instr_write;
    struct pk_sample_read_opts sample_read;
    struct pk_sample_write_opts sample_write;
    struct pk_sample_trim_opts trim;
    struct pk_supplement_opts supplement;
    pk_renames *renames;
    struct pk_arena arena;
};

/* To llvm-profdata, a flag with an empty value is as good as absent. */
static inline const char *cli_unless_empty(const char *value) {
    return value && *value ? value : NULL;
}

extern const struct cli_group cli_merge_step_group, cli_merge_watch_group, cli_merge_repair_group,
    cli_merge_instr_group, cli_merge_supplement_group, cli_merge_sample_group;

bool cli_merge_read_step_flags(struct cli_merge *merge, struct pk_error *err);
bool cli_merge_read_watch_flags(struct cli_merge *merge, struct pk_error *err);
bool cli_merge_read_repair_flags(struct cli_merge *merge, struct pk_error *err);
void cli_merge_read_instr_flags(struct cli_merge *merge);
bool cli_merge_read_sample_flags(struct cli_merge *merge, struct pk_error *err);

/* merge_sample.c: once the merge has run, says what was filtered, and which flags its format ignores. */
void cli_merge_comment_on_samples(const struct cli_merge *merge, const pk_merge *pipeline);

/* merge_watch.c: starts the command, if any, and polls until it ends or a signal comes. */
struct pk_os_supervisor;
bool cli_merge_watch(const struct cli_merge *merge, pk_merge *pipeline, struct pk_os_supervisor *supervisor,
                     struct pk_error *err);

#endif
