/* `merge` as one step of a larger job: shards, intermediates, and the account of what was left out. */
#include <limits.h>
#include <stdio.h>

#include "base/json.h"
#include "base/output.h"
#include "base/str.h"
#include "cli/commands/merge.h"
#include "cli/progress.h"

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

static const struct step_flags *flags_of(const struct cli_merge *merge) {
    return cli_values(merge->args, &cli_merge_step_group);
}

const char *cli_merge_loss_report(const struct cli_merge *merge) {
    return flags_of(merge)->loss_report;
}

static bool suits_any_step(const struct cli_flag *flag) {
    for (size_t i = 0; i < PK_COUNT_OF(flags_of_any_step); i++)
        if (strcmp(flag->name, flags_of_any_step[i]) == 0) return true;
    return false;
}

bool cli_merge_prepare_step(struct cli_merge *merge, struct pk_error *err) {
    const struct step_flags *flags = flags_of(merge);
    if (flags->loss_report && strcmp(flags->loss_report, merge->flags->output) == 0)
        return pk_fail(err, PK_ERR_ARGUMENT, "--loss-report needs another file than the profile's");
    for (size_t i = 0; flags->loss_report && i < merge->inputs.count; i++)
        if (!cli_report_spares(flags->loss_report, merge->inputs.items[i].path, err)) return false;
    merge->is_intermediate = flags->intermediate || flags->shard;
    if (!merge->is_intermediate) return true;
    merge->llvm_release = 0; // one from the environment is meant for the last merge
    for (size_t i = 0; i < merge->args->given.count; i++)
        if (!suits_any_step(merge->args->given.items[i]))
            return pk_fail(err, PK_ERR_ARGUMENT, "--%s cannot be used with --%s; give it to the last merge",
                           merge->args->given.items[i]->name, flags->shard ? "shard" : "intermediate");
    return true;
}

/* The order in which a directory is read: bytewise, but a name ends at a slash. */
static int compare_paths(const char *a, const char *b) {
    for (; *a && *a == *b; a++) b++;
    if (*a && *b && (*a == '/' || *b == '/')) return *a == '/' ? -1 : 1;
    return PK_ORDER((unsigned char)*a, (unsigned char)*b);
}

static int by_position(const void *a, const void *b) {
    return PK_ORDER(*(const struct pk_merge_input *const *)a, *(const struct pk_merge_input *const *)b);
}

static int by_path(const void *left, const void *right) {
    const struct pk_merge_input *a = *(const struct pk_merge_input *const *)left,
                                *b = *(const struct pk_merge_input *const *)right;
    int order = compare_paths(a->path, b->path);
    return order ? order : a->weight != b->weight ? PK_ORDER(a->weight, b->weight) : by_position(left, right);
}

/* A shell sorts `*` by its locale and `find` not at all, so shares are cut from the sorted paths. */
static bool keep_share(struct cli_merge *merge, uint64_t shard, uint64_t n_shards, struct pk_error *err) {
    size_t n_inputs = merge->inputs.count;
    const struct pk_merge_input **sorted = calloc(n_inputs, sizeof *sorted);
    if (!sorted) return pk_fail_nomem(err);
    for (size_t i = 0; i < n_inputs; i++) sorted[i] = &merge->inputs.items[i];
    qsort(sorted, n_inputs, sizeof *sorted, by_path);
    size_t start = (shard - 1) * n_inputs / n_shards, n_kept = shard * n_inputs / n_shards - start;
    qsort(sorted + start, n_kept, sizeof *sorted, by_position);
    for (size_t i = 0; i < n_kept; i++) merge->inputs.items[i] = *sorted[start + i];
    merge->inputs.count = n_kept;
    free(sorted);
    return true;
}

bool cli_lies_in(const char *path, const char *directory) {
    char parent[PATH_MAX], place[PATH_MAX], top[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(parent, sizeof parent, "%.*s.", slash ? (int)(slash - path + 1) : 0, path);
    if (strcmp(path, "-") == 0 || !realpath(directory, top) ||
        !(realpath(path, place) || realpath(parent, place)))
        return false;
    size_t length = strlen(top);
    return strncmp(place, top, length) == 0 && (!place[length] || place[length] == '/');
}

/* There, the other shards would take the file for an input, and each would cut another list. */
static bool check_outside_inputs(const struct cli_merge *merge, const char *path, struct pk_error *err) {
    for (size_t i = 0; path && i < merge->args->operands.count; i++) {
        const char *given = merge->args->operands.items[i];
        if (cli_lies_in(path, given))
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "%s: other shards would take it for an input; write it outside %s", path, given);
    }
    return true;
}

bool cli_merge_take_shard(struct cli_merge *merge, struct pk_error *err) {
    const struct step_flags *flags = flags_of(merge);
    if (!flags->shard) return true;
    struct pk_str above, below;
    uint64_t shard, n_shards;
    if (!pk_str_cut(pk_str_of(flags->shard), '/', &above, &below) || !pk_str_to_u64(above, 10, &shard) ||
        !pk_str_to_u64(below, 10, &n_shards) || shard < 1 || shard > n_shards || n_shards > UINT32_MAX)
        return pk_fail(err, PK_ERR_ARGUMENT, "--shard takes K/N with K from 1 to N, such as 3/8, not '%s'",
                       pk_excerpt(pk_str_of(flags->shard)).text);
    return check_outside_inputs(merge, merge->flags->output, err) &&
           check_outside_inputs(merge, flags->loss_report, err) && keep_share(merge, shard, n_shards, err);
}

void cli_merge_warn(void *n_conflicts, const struct pk_error *warning) {
    *(uint64_t *)n_conflicts += warning->code == PK_ERR_INCOMPATIBLE;
    cli_print_warning(NULL, warning);
}

bool cli_merge_report_loss(const struct cli_merge *merge, const struct pk_merge_loss *loss,
                           uint64_t n_conflicts, struct pk_error *err) {
    const char *path = flags_of(merge)->loss_report;
    if (!path) return true;
    cli_progress_write(path);
    struct pk_output out;
    if (!pk_output_open(&out, path, err)) return false;
    struct pk_json json = {.out = &out.buf};
    pk_json_begin_object(&json);
    pk_json_text(pk_json_key(&json, "kind"), merge->kind == CLI_KIND_SAMPLE ? "sample" : "instr");
    pk_json_u64(pk_json_key(&json, "n_inputs"), loss->n_inputs);
    pk_json_u64(pk_json_key(&json, "n_left_out"), loss->n_left_out);
    pk_json_u64(pk_json_key(&json, "n_empty"), loss->n_empty);
    pk_json_u64(pk_json_key(&json, "input_bytes"), loss->input_bytes);
    pk_json_u64(pk_json_key(&json, "left_out_bytes"), loss->left_out_bytes);
    pk_json_u64(pk_json_key(&json, "n_conflicts"), n_conflicts);
    pk_json_end_object(&json);
    pk_put_char(&out.buf, '\n');
    return pk_output_commit(&out, err);
}
