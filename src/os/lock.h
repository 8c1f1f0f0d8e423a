/* Sharing files with other processes: locks, and finding out who is writing a file. Failures set errno. */
#ifndef PK_OS_LOCK_H
#define PK_OS_LOCK_H

#include <stdbool.h>
#include <stdint.h>

/* For a file that is to be read and then replaced, as in `merge a.profdata new.profraw -o a.profdata`. Waits
 * for every other holder, and returns a descriptor, or -1. Take the lock before the first read of `path`, and
 * pk_os_close it after the output's commit. */
int pk_os_lock_for_update(const char *path);

/* Locks an open directory until it is closed. Fails with EWOULDBLOCK if another process's lock is in the way.
 */
bool pk_os_try_lock_directory(int fd, bool is_exclusive);

/* Whether a process holds a write lock on the file, as profile runtimes do while they write or count into it.
 */
bool pk_os_is_write_locked(int fd);

enum pk_os_writers {
    PK_OS_WRITERS_UNKNOWN, /* the system does not tell, and the file has no lock */
    PK_OS_NO_WRITER,
    PK_OS_HAS_WRITER,
};

struct pk_os_file_use {
    enum pk_os_writers writers; /* whether any process has the file open or mapped for writing */
    bool hides_mappings;    /* `writers` misses mappings here: ask pk_os_list_written_mappings afterwards */
    bool stamps_all_writes; /* even a write through a mapping changes the file's `changed_ns` */
};

/* `fd` is open only for reading. The answer holds for that one moment. */
struct pk_os_file_use pk_os_file_use(int fd);

/* Passes `add` the inode of every file that any process has mapped for writing. Returns false if the list is
 * not complete, or if `add` does. */
bool pk_os_list_written_mappings(bool (*add)(void *context, uint64_t inode), void *context);

#endif
