#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/num.h"
#include "os/clock.h"
#include "os/common/native.h"
#include "os/posix/posix.h"

_Static_assert(PK_OS_PATH_BYTES >= PATH_MAX, "realpath writes up to PATH_MAX bytes");

enum {
    MAX_TRANSFER_BYTES = 1 << 30 // macOS refuses to read or write more than INT_MAX bytes at once
};

#ifdef __APPLE__
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#endif

static enum pk_os_kind kind_of(mode_t mode) {
    if (S_ISREG(mode)) return PK_OS_REGULAR;
    if (S_ISDIR(mode)) return PK_OS_DIRECTORY;
    return S_ISCHR(mode) || S_ISBLK(mode) ? PK_OS_DEVICE : PK_OS_PIPE;
}

struct pk_os_status pk_posix_status(const struct stat *status) {
    return (struct pk_os_status){
        .kind = kind_of(status->st_mode),
        .identity = {status->st_dev, status->st_ino},
        .size_bytes = (uint64_t)status->st_size,
        .changed_ns = status->st_ctim.tv_sec * PK_NS_PER_SECOND + status->st_ctim.tv_nsec,
        .modified_ns =
            PK_MAX(PK_MIN(status->st_mtim.tv_sec, INT64_MAX / PK_NS_PER_SECOND - 1), 0) * PK_NS_PER_SECOND +
            status->st_mtim.tv_nsec,
    };
}

bool pk_os_status(const char *path, struct pk_os_status *status) {
    struct stat native;
    if (stat(path, &native) != 0) return false;
    *status = pk_posix_status(&native);
    return true;
}

bool pk_os_status_of(int fd, struct pk_os_status *status) {
    struct stat native;
    if (fstat(fd, &native) != 0) return false;
    *status = pk_posix_status(&native);
    return true;
}

bool pk_os_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool pk_os_real_path(const char *path, char real[PK_OS_PATH_BYTES]) {
    return realpath(path, real) != NULL;
}

bool pk_os_current_directory(char path[PK_OS_PATH_BYTES]) {
    const char *named = getenv("PWD");
    struct pk_os_status of_named, of_current;
    bool can_compare =
        named && named[0] == '/' && pk_os_status(named, &of_named) && pk_os_status(".", &of_current);
    if (!can_compare || !pk_os_same_file(of_named.identity, of_current.identity))
        return getcwd(path, PK_OS_PATH_BYTES) != NULL;
    snprintf(path, PK_OS_PATH_BYTES, "%s", named);
    return true;
}

static int duplicate(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int pk_posix_avoid_standard_streams(int fd) {
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    int moved = duplicate(fd);
    pk_os_close(fd);
    return moved;
}

int pk_posix_open(const char *path, int flags) {
    int fd;
    do fd = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    while (fd < 0 && errno == EINTR);
    return pk_posix_avoid_standard_streams(fd);
}

int pk_os_open(const char *path, enum pk_os_access access) {
    static const int flags[] = {
        [PK_OS_READ] = O_RDONLY,
        [PK_OS_PEEK] = O_RDONLY | O_NONBLOCK,
        [PK_OS_OVERWRITE] = O_WRONLY | O_CREAT,
        [PK_OS_TRUNCATE] = O_WRONLY | O_CREAT | O_TRUNC,
        [PK_OS_HOLD_DIRECTORY] = O_RDONLY | O_DIRECTORY,
    };
    return pk_posix_open(path, flags[access]);
}

int pk_os_open_input(const char *path) {
    return strcmp(path, "-") == 0 ? duplicate(STDIN_FILENO) : pk_os_open(path, PK_OS_READ);
}

int pk_native_open_to_update(const char *path) {
    // A sticky directory may refuse O_CREAT for another user's file, even though it exists.
    int fd = pk_posix_open(path, O_RDWR);
    return fd < 0 && errno == ENOENT ? pk_posix_open(path, O_RDWR | O_CREAT) : fd;
}

bool pk_os_close(int fd) {
    int earlier_failure = errno;
    if (fd >= 0 && close(fd) != 0) return false;
    errno = earlier_failure;
    return true;
}

/* A parent process may have left a standard stream non-blocking. Then this waits until it is ready. */
static bool is_worth_retrying(int fd, short awaited) {
    if (errno == EAGAIN && poll(&(struct pollfd){.fd = fd, .events = awaited}, 1, -1) >= 0) return true;
    return errno == EINTR;
}

int64_t pk_os_read(int fd, void *bytes, size_t size) {
    ssize_t got;
    do got = read(fd, bytes, PK_MIN(size, MAX_TRANSFER_BYTES));
    while (got < 0 && is_worth_retrying(fd, POLLIN));
    return got;
}

int64_t pk_os_read_at(int fd, void *bytes, size_t size, uint64_t offset) {
    ssize_t got;
    do got = pread(fd, bytes, PK_MIN(size, MAX_TRANSFER_BYTES), (off_t)offset);
    while (got < 0 && errno == EINTR);
    return got;
}

bool pk_os_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, PK_MIN(size - done, MAX_TRANSFER_BYTES));
        if (written < 0 && !is_worth_retrying(fd, POLLOUT)) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool pk_os_is_at_start(int fd) {
    return lseek(fd, 0, SEEK_CUR) == 0;
}

bool pk_os_seek_to_end(int fd) {
    return lseek(fd, 0, SEEK_END) >= 0;
}

bool pk_native_seek(int fd, uint64_t offset) {
    return lseek(fd, (off_t)offset, SEEK_SET) >= 0;
}

bool pk_native_truncate(int fd, uint64_t size_bytes) {
    return ftruncate(fd, (off_t)size_bytes) == 0;
}

bool pk_os_sync_directory(const char *path) {
    int fd = pk_os_open(path, PK_OS_HOLD_DIRECTORY);
    if (fd < 0) return false;
    bool is_synced = pk_os_sync(fd);
    pk_os_close(fd);
    return is_synced;
}

bool pk_os_rename(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool pk_os_remove(const char *path) {
    return unlink(path) == 0;
}

void pk_os_prefetch(const char *path, uint64_t max_bytes) {
    struct pk_os_status status;
    if (!pk_os_status(path, &status)) return;
    // Opening a named pipe and closing it again would lose what its writer sends.
    if (status.kind != PK_OS_REGULAR || status.size_bytes > max_bytes) return;
    int fd = pk_os_open(path, PK_OS_PEEK);
    if (fd < 0) return;
    pk_posix_start_reading(fd, status.size_bytes);
    pk_os_close(fd);
}

uint64_t pk_os_disk_reads(void) {
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_inblock : 0;
}
