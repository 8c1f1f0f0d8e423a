/* Writing a file so that it appears whole or not at all. The new content goes to a draft, a file with no name
 * where the system allows that. The commit puts it in the old file's place. Failures set errno.
 *
 * The old file's owner, mode and hard links are kept. Where a rename would lose them or is refused, as in a
 * sticky directory or on a mount point, the commit copies the finished draft over the old file instead. */
#ifndef PK_OS_REPLACEMENT_H
#define PK_OS_REPLACEMENT_H

#include <stdbool.h>

/* How a file starts while a draft is being copied over it, and so also if that copy was cut short. */
#define PK_OS_TORN_MARK "\177torn "

struct pk_os_replacement {
    int fd;            /* write here */
    char *destination; /* the path with links followed; NULL for a pipe or a device, which is written directly
                        */
    char *draft_path;  /* NULL while the draft has no name */
    bool has_older;    /* a regular file had the name when this was opened */
    bool must_copy;    /* a rename will not do; after the commit, whether it made a copy */
    /* The commit returns only once a power cut would not undo it. It is set for a file that is under
     * pk_os_lock_for_update, which holds the only copy of its counts. */
    bool is_durable;
};

/* Whatever the result of either, close the replacement afterwards. */
bool pk_os_replacement_open(struct pk_os_replacement *file, const char *path);
bool pk_os_replacement_commit(struct pk_os_replacement *file);
/* Drops what was not committed. */
void pk_os_replacement_close(struct pk_os_replacement *file);

/* Finishes a durable copy that a kill or a power cut stopped, if there was one. `fd` is the file, from
 * pk_os_lock_for_update. */
bool pk_os_replacement_recover(const char *path, int fd);

/* Whether a file name is one that a draft may have. */
bool pk_os_is_draft_name(const char *name);
/* For a signal handler that is about to end the process: removes those of its drafts that have names. */
void pk_os_remove_drafts(void);

#endif
