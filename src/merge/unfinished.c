#include "merge/unfinished.h"

#include <stdio.h>

#include "base/loss.h"
#include "base/str.h"
#include "os/directory.h"
#include "os/path.h"

#define MARK ".profkit-"

struct search {
    struct pk_unfinished *found;
    struct pk_str directory; /* as the input spells it: empty, or with a slash at its end */
    struct pk_arena *arena;
};

/* Finds ".profkit-N_N" where it ends the name or comes before its suffix. Empty if the name lacks it. */
static struct pk_str find_mark(const char *name) {
    for (const char *mark = strstr(name, MARK); mark; mark = strstr(mark + 1, MARK)) {
        int length = 0;
        sscanf(mark, MARK "%*[0-9]_%*[0-9]%n", &length);
        const char *rest = mark + length;
        if (length && (!*rest || rest == strrchr(name, '.'))) return (struct pk_str){mark, (size_t)length};
    }
    return (struct pk_str){0};
}

bool pk_is_unfinished(const char *path) {
    return find_mark(pk_os_base_name(path)).len > 0;
}

static bool note_file(struct search *search, const struct pk_os_entry *entry, struct pk_str mark) {
    struct pk_unfinished *found = search->found;
    char path[PK_OS_PATH_BYTES], final_path[PK_OS_PATH_BYTES];
    snprintf(path, sizeof path, "%.*s%s", PK_STR_ARGS(search->directory), entry->name);
    snprintf(final_path, sizeof final_path, "%.*s%.*s%s", PK_STR_ARGS(search->directory),
             (int)(mark.ptr - entry->name), entry->name, mark.ptr + mark.len);
    struct pk_unfinished_file file = {pk_arena_copy_str(search->arena, pk_str_of(path)).ptr, entry->status,
                                      0};
    uint64_t key = pk_hash_bytes(final_path, strlen(final_path));
    file.next = pk_map_get(&found->first_by_path, key);
    if (!file.path || !pk_vec_push(&found->files, file)) return false;
    return pk_map_put(&found->first_by_path, key, found->files.count);
}

static enum pk_os_step visit(void *search, const struct pk_os_entry *entry, struct pk_error *err) {
    struct pk_str mark = find_mark(entry->name);
    if (mark.len == 0 || entry->status.kind != PK_OS_REGULAR || note_file(search, entry, mark))
        return PK_OS_SKIP;
    (void)pk_fail_nomem(err);
    return PK_OS_FAIL;
}

bool pk_unfinished_find(struct pk_unfinished *found, const char *final_path, struct pk_arena *arena,
                        uint64_t *first, struct pk_error *err) {
    struct search search = {found, {final_path, (size_t)(pk_os_base_name(final_path) - final_path)}, arena};
    uint64_t key = pk_hash_bytes(search.directory.ptr, search.directory.len);
    if (!pk_map_get(&found->listed_directories, key)) {
        char directory[PK_OS_PATH_BYTES];
        snprintf(directory, sizeof directory, "%.*s.", PK_STR_ARGS(search.directory));
        if (!pk_map_put(&found->listed_directories, key, true)) return pk_fail_nomem(err);
        // A user may be allowed to read a file, but not to list its directory.
        if (!pk_os_walk(directory, visit, &search, err) && !pk_loss_blames_input(err)) return false;
    }
    *first = pk_map_get(&found->first_by_path, pk_hash_bytes(final_path, strlen(final_path)));
    return true;
}

void pk_unfinished_deinit(struct pk_unfinished *found) {
    pk_vec_deinit(&found->files);
    pk_map_deinit(&found->first_by_path);
    pk_map_deinit(&found->listed_directories);
}
