/* What POSIX has no call for. */
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "os/posix/posix.h"

#ifndef RENAME_EXCHANGE // musl has neither this nor renameat2
#define RENAME_EXCHANGE 2
#endif

bool pk_os_own_path(char path[PK_OS_PATH_BYTES]) {
    return pk_os_real_path("/proc/self/exe", path);
}

bool pk_os_sync(int fd) {
    return fsync(fd) == 0;
}

bool pk_os_reserve(int fd, uint64_t size_bytes) {
    return fallocate(fd, 0, 0, (off_t)size_bytes) == 0;
}

bool pk_os_exchange(const char *a, const char *b) {
    return syscall(SYS_renameat2, AT_FDCWD, a, AT_FDCWD, b, RENAME_EXCHANGE) == 0;
}

void pk_posix_start_reading(int fd, uint64_t size_bytes) {
    posix_fadvise(fd, 0, (off_t)size_bytes, POSIX_FADV_WILLNEED);
}

static bool is_on_ext4(int fd) {
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == 0xef53;
}

/* ext4 otherwise accounts for each block as it is written. On btrfs this would turn compression off. */
void pk_os_expect_size(int fd, uint64_t size_bytes) {
    if (is_on_ext4(fd)) fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size_bytes);
}

/* ext4 starts these writes itself in a rename over another file (auto_da_alloc), though not for blocks that
 * were set aside. Freeing the older file may then have to wait behind all of them. */
void pk_os_start_saving(int fd, uint64_t size_bytes) {
    if (is_on_ext4(fd)) sync_file_range(fd, 0, (off_t)size_bytes, SYNC_FILE_RANGE_WRITE);
}

/* It needs the file system's support, and /proc to get its name later. */
int pk_posix_open_nameless(const char *directory) {
    return access("/proc/self/fd", X_OK) == 0 ? pk_posix_open(directory, O_TMPFILE | O_RDWR) : -1;
}

int pk_posix_open_homeless(void) {
    return pk_posix_avoid_standard_streams(memfd_create("draft", MFD_CLOEXEC));
}

struct proc_link {
    char path[32];
};

static struct proc_link proc_link_of(int fd) {
    struct proc_link link;
    pk_posix_append_decimal(stpcpy(link.path, "/proc/self/fd/"), (unsigned)fd);
    return link;
}

int pk_posix_link_descriptor(int fd, const char *path) {
    return linkat(AT_FDCWD, proc_link_of(fd).path, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

bool pk_posix_path_of(int fd, char path[PK_OS_PATH_BYTES]) {
    ssize_t length = readlink(proc_link_of(fd).path, path, PK_OS_PATH_BYTES - 1);
    if (length < 0) return false;
    path[length] = '\0';
    return true;
}

/* The draft may have inherited an access control list from its directory, which the old file lacks. */
bool pk_posix_copy_access_list(const char *from, int to) {
    static const char attribute[] = "system.posix_acl_access";
    char list[4096];
    ssize_t size = getxattr(from, attribute, list, sizeof list);
    if (size > 0) return fsetxattr(to, attribute, list, (size_t)size, 0) == 0;
    if (size < 0 && errno == ERANGE) return false;
    fremovexattr(to, attribute);
    return true;
}
