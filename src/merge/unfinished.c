#include "merge/unfinished.h"

#include <errno.h>
#include <stdio.h>

#include "base/loss.h"
#include "base/str.h"
#include "os/directory.h"
#include "os/path.h"

#define MARK ".profkit-"

struct search {
    struct pk_unfinished *found;
    struct pk_str directory; /* as the input spells it: empty, or with a slash at its end */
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

static bool note_file(void *context, const char *name) {
    struct search *search = context;
    struct pk_unfinished *found = search->found;
    struct pk_str mark = find_mark(name);
    if (mark.len == 0) return true;
    char path[PK_OS_PATH_BYTES], final_path[PK_OS_PATH_BYTES];
    snprintf(path, sizeof path, "%.*s%s", PK_STR_ARGS(search->directory), name);
    struct pk_unfinished_file file = {0};
    if (!pk_os_status(path, &file.status) || file.status.kind != PK_OS_REGULAR) return true;
    snprintf(final_path, sizeof final_path, "%.*s%.*s%s", PK_STR_ARGS(search->directory),
             (int)(mark.ptr - name), name, mark.ptr + mark.len);
    errno = ENOMEM;
    file.path = pk_arena_copy_str(&found->paths, pk_str_of(path)).ptr;
    uint64_t key = pk_hash_bytes(final_path, strlen(final_path));
    file.next = pk_map_get(&found->first_by_path, key);
    if (!file.path || !pk_vec_push(&found->files, file)) return false;
    return pk_map_put(&found->first_by_path, key, found->files.count);
}

bool pk_unfinished_find(struct pk_unfinished *found, const char *final_path, uint64_t *first,
                        struct pk_error *err) {
    struct search search = {found, {final_path, (size_t)(pk_os_base_name(final_path) - final_path)}};
    uint64_t key = pk_hash_bytes(search.directory.ptr, search.directory.len);
    if (!pk_map_get(&found->listed_directories, key)) {
        char directory[PK_OS_PATH_BYTES];
        snprintf(directory, sizeof directory, "%.*s.", PK_STR_ARGS(search.directory));
        if (!pk_map_put(&found->listed_directories, key, true)) return pk_fail_nomem(err);
        // A user may be allowed to read a file, but not to list its directory.
        if (!pk_os_list_names(directory, note_file, &search)) {
            pk_error_from_errno(err, directory, "list");
            if (!pk_loss_blames_input(err)) return false;
        }
    }
    *first = pk_map_get(&found->first_by_path, pk_hash_bytes(final_path, strlen(final_path)));
    return true;
}

void pk_unfinished_deinit(struct pk_unfinished *found) {
    pk_vec_deinit(&found->files);
    pk_map_deinit(&found->first_by_path);
    pk_map_deinit(&found->listed_directories);
    pk_map_deinit(&found->inputs);
    pk_arena_deinit(&found->paths);
}
