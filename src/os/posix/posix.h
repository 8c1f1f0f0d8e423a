/* What the POSIX files share. Nothing outside this folder includes it. */
#ifndef PK_OS_POSIX_POSIX_H
#define PK_OS_POSIX_POSIX_H

#include <sys/stat.h>

#include "os/file.h"

/* open(2), with the promises of pk_os_open. */
int pk_posix_open(const char *path, int flags);
struct pk_os_status pk_posix_status(const struct stat *status);

#endif
