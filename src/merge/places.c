#include "merge/places.h"

#include <stdio.h>

#include "base/map.h"
#include "base/output.h"
#include "base/str.h"
#include "os/path.h"

enum {
    MAX_DEPTH = 32,
    MAX_VISITS = 100, // directories that each hold several links to the next multiply, without any loop
};

struct lister {
    bool is_watched;
    pk_take_file_fn *take;
    void *context;
    struct pk_map n_visits; /* by the hash of a directory's identity */
};

static bool is_watch_state(const char *directory) {
    struct pk_str name = pk_str_of(directory), parent;
    while (name.len > 0 && pk_os_is_separator(name.ptr[name.len - 1])) name.len--;
    pk_os_cut_path(name, &parent, &name);
    return pk_str_equal(name, PK_STR(PK_WATCH_STATE_NAME));
}

static bool refuse_watch_state(const char *path, struct pk_error *err) {
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "%s holds the counts of files that a watcher deleted; to get them, "
                   "watch the directory that it is in",
                   path);
}

static bool may_enter(struct lister *lister, const struct pk_os_entry *directory, struct pk_error *err) {
    const char *path = directory->path;
    if (is_watch_state(path)) return refuse_watch_state(path, err);
    if (directory->depth > MAX_DEPTH)
        return pk_fail(err, PK_ERR_LIMIT, "%s: directories nest more than %d deep", path, MAX_DEPTH);
    const struct pk_os_identity *identity = &directory->status.identity;
    uint64_t *n_visits = pk_map_at(&lister->n_visits, pk_hash_bytes(identity, sizeof *identity));
    if (!n_visits) return pk_fail_nomem(err);
    if (++*n_visits > MAX_VISITS)
        return pk_fail(err, PK_ERR_LIMIT, "%s: links lead to this directory in more than %d ways", path,
                       MAX_VISITS);
    return true;
}

static enum pk_os_step visit(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    struct lister *lister = context;
    if (pk_output_is_temporary_name(entry->name)) return PK_OS_SKIP;
    if (entry->status.kind == PK_OS_REGULAR)
        return lister->take(lister->context, entry, err) ? PK_OS_CONTINUE : PK_OS_FAIL;
    if (entry->status.kind != PK_OS_DIRECTORY) return PK_OS_SKIP;
    if (lister->is_watched && entry->depth == 1 && is_watch_state(entry->name)) return PK_OS_SKIP;
    return may_enter(lister, entry, err) ? PK_OS_CONTINUE : PK_OS_FAIL;
}

bool pk_list_profiles(const char *directory, bool is_watched, pk_take_file_fn *take, void *context,
                      struct pk_error *err) {
    if (is_watch_state(directory)) return refuse_watch_state(directory, err);
    struct lister lister = {.is_watched = is_watched, .take = take, .context = context};
    bool ok = pk_os_walk(directory, visit, &lister, err);
    pk_map_deinit(&lister.n_visits);
    return ok;
}

bool pk_lies_in(const char *path, const char *directory) {
    char parent[PK_OS_PATH_BYTES], place[PK_OS_PATH_BYTES], top[PK_OS_PATH_BYTES];
    if (!path || strcmp(path, "-") == 0 || !pk_os_real_path(directory, top)) return false;
    snprintf(parent, sizeof parent, "%.*s.", (int)(pk_os_base_name(path) - path), path);
    if (!pk_os_real_path(path, place) && !pk_os_real_path(parent, place)) return false;
    size_t length = strlen(top);
    return strncmp(place, top, length) == 0 && (!place[length] || place[length] == '/');
}

struct pk_os_status pk_output_status(const char *path) {
    struct pk_os_status status = {0};
    if (path && strcmp(path, "-") == 0)
        pk_os_status_of(PK_OS_STDOUT, &status);
    else if (path)
        pk_os_status(path, &status);
    return status;
}
