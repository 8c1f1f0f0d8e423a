/* A lock here makes others' reads and writes fail. So ours, and the tests for others', cover only bytes far
 * past the end of any file. LLVM's runtime locks the whole range. */
#include "os/lock.h"

#include <errno.h>

#include "os/windows/win32.h"

#define UPDATE_LOCK_OFFSET (UINT64_C(1) << 62)
#define RUNTIME_LOCK_OFFSET (UPDATE_LOCK_OFFSET - 1)

static OVERLAPPED place_at(uint64_t offset) {
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

int pk_os_lock_for_update(const char *path) {
    for (;;) {
        int fd = pk_win32_open(path, GENERIC_READ, OPEN_EXISTING, 0, NULL);
        if (fd < 0) return -1;
        OVERLAPPED place = place_at(UPDATE_LOCK_OFFSET);
        bool is_held =
            LockFileEx(pk_win32_handle(fd), LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, &place) || pk_win32_fail();
        struct pk_os_status held, named;
        if (!is_held || !pk_os_status_of(fd, &held) || !pk_os_status(path, &named)) {
            pk_os_close(fd);
            return -1;
        }
        if (pk_os_same_file(held.identity, named.identity)) return fd;
        pk_os_close(fd); // the previous holder has replaced the file, so lock the new one
    }
}

static bool is_byte_write_locked(int fd, uint64_t offset) {
    OVERLAPPED place = place_at(offset);
    if (!LockFileEx(pk_win32_handle(fd), LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &place))
        return GetLastError() == ERROR_LOCK_VIOLATION;
    UnlockFileEx(pk_win32_handle(fd), 0, 1, 0, &place);
    return false;
}

bool pk_win32_may_be_locked_for_update(const char *path) {
    int fd = pk_os_open(path, PK_OS_PEEK);
    if (fd < 0) return true;
    bool is_locked = is_byte_write_locked(fd, UPDATE_LOCK_OFFSET);
    pk_os_close(fd);
    return is_locked;
}

bool pk_os_is_write_locked(int fd) {
    return is_byte_write_locked(fd, RUNTIME_LOCK_OFFSET);
}

/* Directories have no locks. Nobody gets the exclusive one, so nothing is in the way of a shared one. */
bool pk_os_try_lock_directory(int fd, bool is_exclusive) {
    (void)fd;
    if (is_exclusive) errno = ENOSYS;
    return !is_exclusive;
}
