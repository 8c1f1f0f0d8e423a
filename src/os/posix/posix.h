/* What the files for Linux and macOS share. Nothing outside os/ includes it. */
#ifndef PK_OS_POSIX_POSIX_H
#define PK_OS_POSIX_POSIX_H

#include <signal.h>
#include <sys/stat.h>

#include "os/file.h"

/* open(2), with the promises of pk_os_open. */
int pk_posix_open(const char *path, int flags);
/* Takes a new descriptor or -1, and moves it if it has the number of a standard stream that the parent
 * closed. There the file would receive our messages. */
int pk_posix_avoid_standard_streams(int fd);
/* Whether any process has pk_os_lock_for_update's lock on the file. True if that cannot be found out. */
bool pk_posix_may_be_locked_for_update(const char *path);
struct pk_os_status pk_posix_status(const struct stat *status);
/* Returns the new end of the text. A signal handler may call it, unlike snprintf. */
char *pk_posix_append_decimal(char *end, unsigned number);

/* ---- What linux/ and macos/ each supply ---- */

/* Advice: starts reading the file into the system's cache. */
void pk_posix_start_reading(int fd, uint64_t size_bytes);
/* A new file in the directory that has no name yet, or -1 if there cannot be one. */
int pk_posix_open_nameless(const char *directory);
/* Gives such a file a name. Returns 0 or -1. */
int pk_posix_link_descriptor(int fd, const char *path);
/* A new file that will never have a name, or -1. */
int pk_posix_open_homeless(void);
/* A signal handler may call it. */
bool pk_posix_path_of(int fd, char path[PK_OS_PATH_BYTES]);
/* Gives the open file the other's access control list, or none if that has none. */
bool pk_posix_copy_access_list(const char *from, int to);

struct pk_posix_signal {
    int number; /* 0 if none came */
    bool is_ctrl_c;
};

/* Takes one of the signals, which are blocked. It may return early, and may report a SIGCHLD that never came.
 */
struct pk_posix_signal pk_posix_await_signal(const sigset_t *awaited, int64_t duration_ms);

#endif
