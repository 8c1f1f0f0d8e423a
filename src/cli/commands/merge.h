/* `merge`: what the kinds of profile share. merge.c gathers the inputs and hands over to the kind's own
 * file. */
#ifndef PK_CLI_COMMANDS_MERGE_H
#define PK_CLI_COMMANDS_MERGE_H

#include "cli/cli.h"
#include "cli/commands/detect_kind.h"
#include "profkit/instr.h"
#include "profkit/merge.h"
#include "profkit/names.h"
#include "profkit/repair.h"

enum cli_encoding {
    CLI_ENCODING_DEFAULT,
    CLI_ENCODING_BINARY,
    CLI_ENCODING_EXTBINARY,
    CLI_ENCODING_TEXT,
    CLI_ENCODING_GCC
};

struct cli_merge_flags {
    const char *output, *input_list, *remapping_file, *keep_pattern, *drop_pattern;
    const char *itanium_remapping_file, *new_symbols_file;
    cli_strings weighted_inputs;
    enum cli_profile_kind kind;
    enum cli_encoding encoding;
    enum pk_failure_mode failure_mode;
    double max_loss_percent;
    unsigned n_threads;
    bool list_inputs;
};

/* How the command that --watch runs has ended. */
struct cli_command_end {
    int status;
    bool is_interrupted; /* by a SIGINT that profkit got too */
};

struct cli_merge {
    const struct cli_args *args;
    const struct cli_merge_flags *flags;
    PK_VEC(struct pk_merge_input) inputs;
    pk_renames *renames;        /* or NULL */
    unsigned llvm_release;      /* or 0 */
    struct pk_fraction scale;   /* or zeros */
    enum cli_profile_kind kind; /* given or detected */
    bool is_intermediate;
    struct cli_command_end *command_end;
    struct pk_arena arena;
};

/* merge_inputs.c: operands, then --weighted-input, then the list, with directories opened. */
bool cli_merge_gather_inputs(struct cli_merge *merge, struct pk_error *err);

/* merge.c: call it between merging and writing. Says what was left out, and applies --max-loss. */
bool cli_merge_accept_loss(const struct cli_merge *merge, const struct pk_merge_loss *loss,
                           uint64_t n_conflicts, struct pk_error *err);

/* merge_steps.c: both act on the gathered inputs. */
extern const struct cli_group cli_merge_step_group;
bool cli_merge_prepare_step(struct cli_merge *merge, struct pk_error *err);
bool cli_merge_take_shard(struct cli_merge *merge, struct pk_error *err);
/* Whether a file, which need not exist yet, is somewhere below the directory. */
bool cli_lies_in(const char *path, const char *directory);
const char *cli_merge_loss_report(const struct cli_merge *merge); /* its path, or NULL */
/* A pk_warn_fn that prints, and counts in a uint64_t the warnings of data that does not fit earlier data. */
void cli_merge_warn(void *n_conflicts, const struct pk_error *warning);
bool cli_merge_report_loss(const struct cli_merge *merge, const struct pk_merge_loss *loss,
                           uint64_t n_conflicts, struct pk_error *err);

/* merge_instr.c */
extern const struct cli_group cli_merge_instr_group;
bool cli_merge_instr(const struct cli_merge *merge, struct pk_error *err);

/* merge_watch.c: the last takes the place of gathering inputs and of pk_instr_merge. */
extern const struct cli_group cli_merge_watch_group;
bool cli_merge_watches(const struct cli_merge *merge);
bool cli_merge_check_watch(const struct cli_merge *merge, struct pk_error *err);
pk_instr_profile *cli_merge_watch(const struct cli_merge *merge, const struct pk_instr_merge_opts *opts,
                                  struct pk_error *err);

/* merge_supplement.c: check before merging, and supplement between merging and writing. */
extern const struct cli_group cli_merge_supplement_group;
bool cli_merge_supplements(const struct cli_args *args);
bool cli_merge_check_supplement(const struct cli_merge *merge, struct pk_error *err);
bool cli_merge_supplement(const struct cli_args *args, pk_instr_profile *profile, struct pk_error *err);

/* merge_repair.c: prepare once `renames` is set, normalise before merging, and subtract after it. Each kind
 * supplies the functions that read its files. */
extern const struct cli_group cli_merge_repair_group;
typedef bool cli_total_fn(const void *context, const char *path, uint64_t *total, struct pk_error *err);
typedef bool cli_subtract_fn(const void *context, struct pk_merge_input baseline, size_t *n_unmatched,
                             struct pk_error *err);
bool cli_merge_prepare_repairs(struct cli_merge *merge, struct pk_error *err);
/* Changes the inputs' weights. Their sum is then to be divided by `*denominator`. */
bool cli_merge_normalize(const struct cli_merge *merge, cli_total_fn *total_of, const void *context,
                         uint32_t *denominator, struct pk_error *err);
bool cli_merge_subtract(const struct cli_merge *merge, cli_subtract_fn *subtract, const void *context,
                        struct pk_error *err);
/* The first file to subtract that is below the directory, or NULL. */
const char *cli_merge_baseline_in(const struct cli_merge *merge, const char *directory);

#endif
