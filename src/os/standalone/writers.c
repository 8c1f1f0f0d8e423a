/* Who is writing a file, on macOS and Windows: only a lock tells. On Windows a refusal to share the file
 * would tell too, but a program that opened its profile just then would fail, and lose its counts. */
#include "os/lock.h"

#ifndef __linux__

struct pk_os_file_use pk_os_file_use(int fd) {
    return (struct pk_os_file_use){.writers =
                                       pk_os_is_write_locked(fd) ? PK_OS_HAS_WRITER : PK_OS_WRITERS_UNKNOWN};
}

bool pk_os_list_written_mappings(bool (*add)(void *context, uint64_t inode), void *context) {
    (void)add, (void)context;
    return false;
}

#endif
