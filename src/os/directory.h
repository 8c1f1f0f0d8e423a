/* Making directories, and walking a tree of them. */
#ifndef PK_OS_DIRECTORY_H
#define PK_OS_DIRECTORY_H

#include "base/error.h"
#include "os/file.h"

/* Makes the directory and any missing parents. It is no failure if it exists. Sets errno. */
bool pk_os_make_directories(const char *path);
/* Removes an empty directory. Sets errno. */
bool pk_os_remove_directory(const char *path);
/* Makes a new directory that only this user can enter, where the system keeps temporary files. Sets errno. */
bool pk_os_make_temporary_directory(char path[PK_OS_PATH_BYTES]);

/* The strings last until the visit returns. */
struct pk_os_entry {
    const char *path;           /* starts with the root's path */
    const char *name;           /* the last part of `path` */
    unsigned depth;             /* 1 for an entry of the root itself */
    struct pk_os_status status; /* of the target, if the entry is a symbolic link */
    bool is_behind_link;        /* it is a symbolic link, or the walk came to it through one */
};

enum pk_os_step {
    PK_OS_CONTINUE, /* and enter the entry, if it is a directory */
    PK_OS_SKIP,     /* do not enter it */
    PK_OS_FAIL,     /* end the walk; the visitor has filled `err` */
};

typedef enum pk_os_step pk_os_visit_fn(void *context, const struct pk_os_entry *entry, struct pk_error *err);

/* Visits everything below `root`, depth first and in the bytewise order of names, so that the order does not
 * depend on the file system. It follows symbolic links, and fails with PK_ERR_LIMIT on one that leads back to
 * its parent. Others may change the tree meanwhile: it passes over dangling links and whatever has vanished,
 * even the root. Errors name the path. */
bool pk_os_walk(const char *root, pk_os_visit_fn *visit, void *context, struct pk_error *err);
/* The same in the order in which the file system lists each directory. */
bool pk_os_walk_unsorted(const char *root, pk_os_visit_fn *visit, void *context, struct pk_error *err);

/* Gives `take` each name in one directory, in no order and without examining any. Returns false if `take`
 * does, or with errno set. */
bool pk_os_list_names(const char *directory, bool (*take)(void *context, const char *name), void *context);

#endif
