#include "os/directory.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/posix/posix.h"

static bool make_directory(const char *path) {
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

bool pk_os_make_directories(const char *path) {
    if (make_directory(path)) return true;
    if (errno != ENOENT || !*path) return false;
    char *parent = strdup(path);
    if (!parent) return false;
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        make_directory(parent); // a failure that matters shows in the last step
        *slash = '/';
    }
    free(parent);
    return make_directory(path);
}

bool pk_os_remove_directory(const char *path) {
    return rmdir(path) == 0;
}

bool pk_os_make_temporary_directory(char path[PK_OS_PATH_BYTES]) {
    const char *parent = getenv("TMPDIR");
    snprintf(path, PK_OS_PATH_BYTES, "%s/profkit-XXXXXX", parent && *parent ? parent : "/tmp");
    return mkdtemp(path) != NULL;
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

static bool examine(struct pk_os_entry *entry) {
    struct stat status;
    if (lstat(entry->path, &status) != 0) return false;
    if (S_ISLNK(status.st_mode)) {
        entry->is_behind_link = true;
        if (stat(entry->path, &status) != 0) return false;
    }
    entry->status = pk_posix_status(&status);
    return true;
}

static bool fail_unless_vanished(const struct walk *walk, const char *path, const char *action) {
    if (errno == ENOENT) return true;
    return pk_fail_errno(walk->err, path, action);
}

static bool visit_place(const struct walk *walk, struct place *place) {
    struct pk_os_entry *entry = &place->entry;
    if (!examine(entry)) return fail_unless_vanished(walk, entry->path, "open");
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
    const char *separator = parent->path[strlen(parent->path) - 1] == '/' ? "" : "/";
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

static int is_child(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool walk_directory(const struct walk *walk, const struct place *directory) {
    struct dirent **children;
    int n_children =
        scandir(directory->entry.path, &children, is_child, walk->is_sorted ? compare_names : NULL);
    if (n_children < 0) return fail_unless_vanished(walk, directory->entry.path, "list");
    bool ok = true;
    for (int i = 0; i < n_children; i++) {
        if (ok) ok = visit_name(walk, directory, children[i]->d_name);
        free(children[i]);
    }
    free(children);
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
