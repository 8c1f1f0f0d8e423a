/* What the POSIX files share. Nothing outside this folder includes it. */
#ifndef PK_OS_POSIX_POSIX_H
#define PK_OS_POSIX_POSIX_H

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

#endif
