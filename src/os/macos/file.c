/* What POSIX has no call for. The pages cited are Apple's. */
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mach-o/dyld.h>
#include <stdio.h>
#include <sys/acl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/num.h"
#include "os/pipe.h"
#include "os/posix/posix.h"

_Static_assert(PK_OS_PATH_BYTES >= MAXPATHLEN, "F_GETPATH writes up to MAXPATHLEN bytes");

/* dyld(3): the path may lead through symbolic links. */
bool pk_os_own_path(char path[PK_OS_PATH_BYTES]) {
    char named[PK_OS_PATH_BYTES];
    if (_NSGetExecutablePath(named, &(uint32_t){sizeof named}) == 0) return pk_os_real_path(named, path);
    errno = ENAMETOOLONG;
    return false;
}

/* fsync(2) leaves the data in the drive's cache. Not every file system has F_FULLFSYNC. */
bool pk_os_sync(int fd) {
    return fcntl(fd, F_FULLFSYNC) == 0 || fsync(fd) == 0;
}

/* fcntl(2): F_PREALLOCATE counts from the end of the file, and leaves its size alone. */
bool pk_os_reserve(int fd, uint64_t size_bytes) {
    struct pk_os_status status;
    if (!pk_os_status_of(fd, &status)) return false;
    if (status.size_bytes >= size_bytes) return true;
    fstore_t request = {.fst_flags = F_ALLOCATEALL,
                        .fst_posmode = F_PEOFPOSMODE,
                        .fst_length = (off_t)(size_bytes - status.size_bytes)};
    return fcntl(fd, F_PREALLOCATE, &request) != -1 && ftruncate(fd, (off_t)size_bytes) == 0;
}

bool pk_os_exchange(const char *a, const char *b) {
    return renamex_np(a, b, RENAME_SWAP) == 0;
}

void pk_posix_start_reading(int fd, uint64_t size_bytes) {
    fcntl(fd, F_RDADVISE, &(struct radvisory){.ra_count = (int)PK_MIN(size_bytes, INT_MAX)});
}

void pk_os_expect_size(int fd, uint64_t size_bytes) {
    (void)fd, (void)size_bytes;
}

void pk_os_start_saving(int fd, uint64_t size_bytes) {
    (void)fd, (void)size_bytes;
}

/* A file cannot get its first name later, so every draft has one from the start. */
int pk_posix_open_nameless(const char *directory) {
    (void)directory;
    return -1;
}

int pk_posix_link_descriptor(int fd, const char *path) {
    (void)fd, (void)path;
    errno = ENOTSUP;
    return -1;
}

int pk_posix_open_homeless(void) {
    return pk_os_open_scratch();
}

bool pk_posix_path_of(int fd, char path[PK_OS_PATH_BYTES]) {
    return fcntl(fd, F_GETPATH, path) != -1;
}

/* acl_get(3) fails for a file that has no list. The draft may have inherited one from its directory. */
bool pk_posix_copy_access_list(const char *from, int to) {
    acl_t list = acl_get_file(from, ACL_TYPE_EXTENDED);
    if (!list) {
        acl_t inherited = acl_get_fd_np(to, ACL_TYPE_EXTENDED);
        if (!inherited) return true;
        acl_free(inherited);
        list = acl_init(0);
    }
    bool ok = list && acl_set_fd_np(to, list, ACL_TYPE_EXTENDED) == 0;
    if (list) acl_free(list);
    return ok;
}
