/* Finds the profile that an operand stands for, in any command that reports on profiles. */
#include "cli/commands/show_kinds.h"

#include <stdio.h>

#include "merge/unfinished.h"
#include "os/pipe.h"
#include "profkit/pipeline.h"

/* The sum is a file with no name, which lasts until the command ends. */
static bool take_sum(struct cli_operand *operand, struct pk_error *err) {
    int scratch = pk_os_open_scratch();
    snprintf(operand->stand_in, sizeof operand->stand_in, "/dev/fd/%d", scratch);
    if (scratch < 0 || pk_os_descriptor_named(operand->stand_in) != scratch)
        return pk_fail(err, PK_ERR_AMBIGUOUS,
                       "%s: not all its runs have finished, so its counts are in several files; "
                       "`profkit merge` of this name adds them up",
                       operand->path);
    struct pk_merge_opts opts = {.size = sizeof opts,
                                 .warn = cli_print_warning,
                                 .kind = PK_PROFILE_INSTR,
                                 .output = operand->stand_in};
    pk_merge *merge = pk_merge_open(&(struct pk_merge_input){.path = operand->path}, 1, &opts, err);
    if (!merge) return false;
    bool ok = pk_merge_run(merge, err);
    if (ok) ok = pk_merge_write(merge, err);
    pk_merge_close(merge);
    return ok;
}

static bool take_unfinished(struct cli_operand *operand, const struct pk_unfinished_file *first,
                            struct pk_error *err) {
    struct pk_os_status status;
    bool has_finished_part = pk_os_status(operand->path, &status) && status.size_bytes;
    if (has_finished_part || first->next) {
        if (!take_sum(operand, err)) return false;
    } else {
        snprintf(operand->stand_in, sizeof operand->stand_in, "%s", first->path);
    }
    operand->path = operand->stand_in;
    return true;
}

bool cli_find_operand(struct cli_operand *operand, const char *path, struct pk_error *err) {
    operand->path = path;
    struct pk_os_status status;
    if (strcmp(path, "-") == 0) return true;
    if (pk_os_status(path, &status) && status.kind != PK_OS_REGULAR) return true;

    struct pk_unfinished found = {0};
    uint64_t first;
    bool ok = pk_unfinished_find(&found, path, &first, err);
    if (ok && first) ok = take_unfinished(operand, &found.files.items[first - 1], err);
    pk_unfinished_deinit(&found);
    return ok;
}
