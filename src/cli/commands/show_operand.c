/* Finds the profile that an operand stands for, in any command that reports on profiles. */
#include "cli/commands/show_kinds.h"

#include <stdio.h>

#include "merge/unfinished.h"

static bool take_only_file(struct cli_operand *operand, const struct pk_unfinished_file *file,
                           struct pk_error *err) {
    if (file->next)
        return pk_fail(err, PK_ERR_AMBIGUOUS,
                       "%s: its runs have not finished, and their counts are in several files, such as %s; "
                       "`profkit merge` of this name adds them up",
                       operand->path, file->path);
    snprintf(operand->stand_in, sizeof operand->stand_in, "%s", file->path);
    operand->path = operand->stand_in;
    return true;
}

bool cli_find_operand(struct cli_operand *operand, const char *path, struct pk_error *err) {
    operand->path = path;
    struct pk_os_status status;
    if (strcmp(path, "-") == 0) return true;
    if (pk_os_status(path, &status) && (status.size_bytes || status.kind != PK_OS_REGULAR)) return true;

    struct pk_unfinished found = {0};
    struct pk_arena arena = {0};
    uint64_t first;
    bool ok = pk_unfinished_find(&found, path, &arena, &first, err);
    if (ok && first) ok = take_only_file(operand, &found.files.items[first - 1], err);
    pk_unfinished_deinit(&found);
    pk_arena_deinit(&arena);
    return ok;
}
