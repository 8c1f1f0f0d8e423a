#include "os/directory.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/common/native.h"
#include "os/posix/posix.h"

bool pk_native_make_directory(const char *path) {
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

bool pk_os_remove_directory(const char *path) {
    return rmdir(path) == 0;
}

bool pk_os_make_temporary_directory(char path[PK_OS_PATH_BYTES]) {
    const char *parent = getenv("TMPDIR");
    snprintf(path, PK_OS_PATH_BYTES, "%s/profkit-XXXXXX", parent && *parent ? parent : "/tmp");
    return mkdtemp(path) != NULL;
}

bool pk_native_examine(struct pk_os_entry *entry) {
    struct stat status;
    if (lstat(entry->path, &status) != 0) return false;
    if (S_ISLNK(status.st_mode)) {
        entry->is_behind_link = true;
        if (stat(entry->path, &status) != 0) return false;
    }
    entry->status = pk_posix_status(&status);
    return true;
}

static int is_child(const struct dirent *entry) {
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

bool pk_native_list(const char *path, bool is_sorted, struct pk_listing *listing) {
    struct dirent **children;
    int n_children = scandir(path, &children, is_child, is_sorted ? compare_names : NULL);
    if (n_children < 0) return false;
    *listing = (struct pk_listing){(void **)children, (size_t)n_children};
    return true;
}

const char *pk_native_listed_name(const void *entry) {
    return ((const struct dirent *)entry)->d_name;
}
