/* `merge`: the flags that make it one step of a larger job. */
#include "base/str.h"
#include "cli/commands/merge.h"

struct step_flags {
    const char *shard, *loss_report;
    bool intermediate;
};

#define FLAG(name, type, field, ...) CLI_FLAG(name, type, struct step_flags, field, __VA_ARGS__)
static const struct cli_flag step_flags[] = {
    FLAG("shard", STRING, shard, .value_name = "K/N",
         .help = "Merge only the Kth of N shares of the inputs, counting from 1, into an intermediate"),
    FLAG("intermediate", BOOL, intermediate,
         .help = "Write a profile that is to be merged again, and then gives the result of one merge"),
    FLAG("loss-report", STRING, loss_report, .value_name = "FILE",
         .help = "Say how many inputs were left out in FILE, as JSON, instead of in a warning"),
};
const struct cli_group cli_merge_step_group =
    CLI_GROUP("Merging in steps", step_flags, struct step_flags, NULL);

/* The flags that choose and read inputs. Any other acts on the sum, and so belongs to the last merge. */
static const char *const flags_of_any_step[] = {
    "shard",
    "intermediate",
    "loss-report",
    "watch",
    "remove-inputs",
    "output",
    "input-files",
    "weighted-input",
    "instr",
    "sample",
    "failure-mode",
    "max-loss",
    "num-threads",
    "dump-input-file-list",
    "color",
    "temporal-profile-trace-reservoir-size",
    "temporal-profile-max-trace-length",
    "debug-info",
    "binary-file",
    "debug-file-directory",
    "debuginfod",
    "correlate",
    "max-debug-info-correlation-warnings",
    "profile-isfs",
    "fs-discriminator-pass",
    "profile-symbol-list-cutoff",
    "drop-profile-symbol-list",
};

static bool suits_any_step(const struct cli_flag *flag) {
    for (size_t i = 0; i < PK_COUNT_OF(flags_of_any_step); i++)
        if (strcmp(flag->name, flags_of_any_step[i]) == 0) return true;
    return false;
}

static bool parse_shard(const char *text, struct pk_merge_opts *opts, struct pk_error *err) {
    struct pk_str above, below;
    uint64_t shard = 0, n_shards = 0;
    bool has_numbers = pk_str_cut(pk_str_of(text), '/', &above, &below) && pk_str_to_u64(above, 10, &shard) &&
                       pk_str_to_u64(below, 10, &n_shards);
    if (!has_numbers || shard < 1 || shard > n_shards || n_shards > UINT32_MAX)
        return pk_fail(err, PK_ERR_ARGUMENT, "--shard takes K/N with K from 1 to N, such as 3/8, not '%s'",
                       pk_excerpt(pk_str_of(text)).text);
    opts->shard = (uint32_t)shard;
    opts->n_shards = (uint32_t)n_shards;
    return true;
}

bool cli_merge_read_step_flags(struct cli_merge *merge, struct pk_error *err) {
    const struct cli_args *args = merge->args;
    const struct step_flags *flags = cli_values(args, &cli_merge_step_group);
    struct pk_merge_opts *opts = &merge->opts;
    opts->loss_report = flags->loss_report;
    opts->intermediate = flags->intermediate || flags->shard;
    if (!opts->intermediate) return true;
    for (size_t i = 0; i < args->given.count; i++)
        if (!suits_any_step(args->given.items[i]))
            return pk_fail(err, PK_ERR_ARGUMENT, "--%s cannot be used with --%s; give it to the last merge",
                           args->given.items[i]->name, flags->shard ? "shard" : "intermediate");
    // What the environment or the program's name asks for is meant for the last merge.
    opts->llvm_release = 0;
    opts->format = PK_MERGE_AUTO;
    return !flags->shard || parse_shard(flags->shard, opts, err);
}
