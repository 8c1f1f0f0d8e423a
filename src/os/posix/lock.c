#include "os/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "os/posix/posix.h"

/* The lock for an update covers one byte far past the end of any file, so that pk_os_is_write_locked does not
 * take it for a runtime's. It is not an flock(2) lock, which a script that runs us under flock(1) holds. */
#define UPDATE_LOCK_OFFSET (INT64_C(1) << 62)

static bool fail_to_lock(void) {
    if (errno == ENOTSUP) errno = EOPNOTSUPP; // on macOS these differ
    return false;
}

static bool wait_for_update_lock(int fd) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = UPDATE_LOCK_OFFSET, .l_len = 1};
    while (fcntl(fd, F_OFD_SETLKW, &lock) != 0)
        if (errno != EINTR) return fail_to_lock();
    return true;
}

int pk_os_lock_for_update(const char *path) {
    for (;;) {
        int fd = pk_posix_open(path, O_RDWR);
        if (fd < 0) return -1;
        struct pk_os_status held, named;
        if (!wait_for_update_lock(fd) || !pk_os_status_of(fd, &held) || !pk_os_status(path, &named)) {
            pk_os_close(fd);
            return -1;
        }
        if (pk_os_same_file(held.identity, named.identity)) return fd;
        pk_os_close(fd); // the previous holder has replaced the file, so lock the new one
    }
}

static bool is_range_write_locked(int fd, off_t start, off_t length) {
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool pk_posix_may_be_locked_for_update(const char *path) {
    int fd = pk_os_open(path, PK_OS_PEEK);
    if (fd < 0) return true;
    bool is_locked = is_range_write_locked(fd, UPDATE_LOCK_OFFSET, 1);
    pk_os_close(fd);
    return is_locked;
}

bool pk_os_try_lock_directory(int fd, bool is_exclusive) {
    return flock(fd, (is_exclusive ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0;
}

bool pk_os_is_write_locked(int fd) {
    return is_range_write_locked(fd, 0, UPDATE_LOCK_OFFSET);
}
