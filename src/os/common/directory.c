#include "os/directory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "os/common/native.h"
#include "os/path.h"

bool pk_os_make_directories(const char *path) {
    if (pk_native_make_directory(path)) return true;
    if (errno != ENOENT || !*path) return false;
    char *parent = strdup(path);
    if (!parent) return false;
    for (size_t i = 1; path[i]; i++) {
        if (!pk_os_is_separator(path[i])) continue;
        parent[i] = '\0';
        pk_native_make_directory(parent); // a failure that matters shows in the last step
        parent[i] = path[i];
    }
    free(parent);
    return pk_native_make_directory(path);
}

struct walk {
    pk_os_visit_fn *visit;
    void *context;
    bool is_sorted;
    struct pk_error *err;
};

/* An entry, and the directories that the walk entered to reach it. */
struct place {
    struct pk_os_entry entry;
    const struct place *parent;
};

static bool walk_directory(const struct walk *walk, const struct place *directory);

static bool fail_unless_vanished(const struct walk *walk, const char *path, const char *action) {
    if (errno == ENOENT) return true;
    return pk_fail_errno(walk->err, path, action);
}

static bool visit_place(const struct walk *walk, struct place *place) {
    struct pk_os_entry *entry = &place->entry;
    if (!pk_native_examine(entry)) return fail_unless_vanished(walk, entry->path, "open");
    enum pk_os_step step = walk->visit(walk->context, entry, walk->err);
    if (step == PK_OS_FAIL) return false;
    if (step == PK_OS_SKIP || entry->status.kind != PK_OS_DIRECTORY) return true;
    for (const struct place *above = place->parent; above; above = above->parent)
        if (pk_os_same_file(above->entry.status.identity, entry->status.identity))
            return pk_fail(walk->err, PK_ERR_LIMIT, "%s: a link leads back to its parent", entry->path);
    return walk_directory(walk, place);
}

static bool visit_name(const struct walk *walk, const struct place *directory, const char *name) {
    const struct pk_os_entry *parent = &directory->entry;
    const char *separator = *pk_os_base_name(parent->path) == '\0' ? "" : "/";
    char *path = malloc(strlen(parent->path) + strlen(separator) + strlen(name) + 1);
    if (!path) return pk_fail_nomem(walk->err);
    stpcpy(stpcpy(stpcpy(path, parent->path), separator), name);
    struct place place = {
        .entry = {.path = path,
                  .name = name,
                  .depth = parent->depth + 1,
                  .is_behind_link = parent->is_behind_link},
        .parent = directory,
    };
    bool ok = visit_place(walk, &place);
    free(path);
    return ok;
}

static bool walk_directory(const struct walk *walk, const struct place *directory) {
    struct pk_listing children;
    if (!pk_native_list(directory->entry.path, walk->is_sorted, &children))
        return fail_unless_vanished(walk, directory->entry.path, "list");
    bool ok = true;
    for (size_t i = 0; i < children.count; i++) {
        if (ok) ok = visit_name(walk, directory, pk_native_listed_name(children.entries[i]));
        free(children.entries[i]);
    }
    free(children.entries);
    return ok;
}

static bool walk_from(const struct walk *walk, const char *root) {
    struct place top = {.entry.path = root};
    if (!pk_os_status(root, &top.entry.status)) return fail_unless_vanished(walk, root, "list");
    return walk_directory(walk, &top);
}

bool pk_os_walk(const char *root, pk_os_visit_fn *visit, void *context, struct pk_error *err) {
    return walk_from(&(struct walk){visit, context, true, err}, root);
}

bool pk_os_walk_unsorted(const char *root, pk_os_visit_fn *visit, void *context, struct pk_error *err) {
    return walk_from(&(struct walk){visit, context, false, err}, root);
}

bool pk_os_list_names(const char *directory, bool (*take)(void *context, const char *name), void *context) {
    struct pk_listing children;
    if (!pk_native_list(directory, false, &children)) return false;
    bool ok = true;
    for (size_t i = 0; i < children.count; i++) {
        if (ok) ok = take(context, pk_native_listed_name(children.entries[i]));
        free(children.entries[i]);
    }
    free(children.entries);
    return ok;
}
