/* Which files a directory of profiles stands for, and where the files of a merge lie. */
#ifndef PK_MERGE_PLACES_H
#define PK_MERGE_PLACES_H

#include "os/directory.h"

/* The folder, at the top of a watched directory, that stands for the files that were removed. */
#define PK_WATCH_STATE_NAME "profkit-watch-state"

typedef bool pk_take_file_fn(void *context, const struct pk_os_entry *file, struct pk_error *err);

/* Gives `take` each regular file below the directory, by name, but for outputs that are not complete yet. A
 * watcher's state is refused, as its counts would be missed, unless it is the state of this directory and
 * `is_watched` is set. */
bool pk_list_profiles(const char *directory, bool is_watched, pk_take_file_fn *take, void *context,
                      struct pk_error *err);

/* Whether a file, which need not exist yet, is somewhere below the directory. */
bool pk_lies_in(const char *path, const char *directory);
/* The status of an output, which may be "-". It is all zeros if there is no such file, or `path` is NULL. */
struct pk_os_status pk_output_status(const char *path);

/* Whether two statuses are of one file, which has not been written in between. */
static inline bool pk_is_unchanged(struct pk_os_status before, struct pk_os_status after) {
    return pk_os_same_file(before.identity, after.identity) && before.size_bytes == after.size_bytes &&
           before.changed_ns == after.changed_ns;
}

#endif
