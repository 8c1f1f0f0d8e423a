#include "os/file.h"

#include <errno.h>
#include <stdlib.h>

#include "base/num.h"
#include "os/clock.h"
#include "os/common/native.h"
#include "os/copy.h"
#include "os/windows/win32.h"

enum {
    MAX_TRANSFER_BYTES = 16 << 20 // pipes and network drives refuse far larger requests
};

/* FileRenameInfoEx and its flags, which came with Windows 10. */
enum {
    RENAME_WITH_FLAGS = 22,
    REPLACE_IF_EXISTS = 1,
    EVEN_IF_OPEN = 2,
};

HANDLE pk_win32_handle(int fd) {
    static const DWORD streams[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    return fd >= 0 && fd <= PK_OS_STDERR ? GetStdHandle(streams[fd]) : LongToHandle(fd);
}

int pk_win32_open(const char *path, DWORD access, DWORD disposition, DWORD flags,
                  SECURITY_ATTRIBUTES *security) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return -1;
    HANDLE file = CreateFileW(wide.text, access, PK_SHARE_ALL, security, disposition, flags, NULL);
    if (file != INVALID_HANDLE_VALUE) return HandleToLong(file);
    pk_win32_fail();
    if (errno != EACCES || (flags & FILE_FLAG_BACKUP_SEMANTICS)) return -1;
    DWORD attributes = GetFileAttributesW(wide.text);
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY)) errno = EISDIR;
    return -1;
}

/* After a failure: whether to try again, as another program may be about to let go of the file. */
static bool wait_for_holder(int *waited_ms) {
    if (errno != EBUSY || *waited_ms >= PK_PATIENCE_MS) return false;
    pk_os_sleep_ms(PK_RETRY_MS);
    *waited_ms += PK_RETRY_MS;
    return true;
}

int pk_os_open(const char *path, enum pk_os_access access) {
    static const struct {
        DWORD access, disposition, flags;
    } ways[] = {
        [PK_OS_READ] = {GENERIC_READ, OPEN_EXISTING, 0},
        [PK_OS_PEEK] = {GENERIC_READ, OPEN_EXISTING, 0},
        [PK_OS_OVERWRITE] = {GENERIC_WRITE, OPEN_ALWAYS, 0},
        [PK_OS_TRUNCATE] = {GENERIC_WRITE, CREATE_ALWAYS, 0},
        [PK_OS_HOLD_DIRECTORY] = {GENERIC_READ, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS},
    };
    for (int waited_ms = 0;;) {
        int fd = pk_win32_open(path, ways[access].access, ways[access].disposition, ways[access].flags, NULL);
        if (fd >= 0) return fd;
        if (access == PK_OS_PEEK && errno == EBUSY) errno = EAGAIN;
        if (!wait_for_holder(&waited_ms)) return -1;
    }
}

int pk_os_open_input(const char *path) {
    if (strcmp(path, "-") != 0) return pk_os_open(path, PK_OS_READ);
    HANDLE self = GetCurrentProcess(), copy;
    if (DuplicateHandle(self, pk_win32_handle(PK_OS_STDIN), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return HandleToLong(copy);
    pk_win32_fail();
    return -1;
}

int pk_native_open_to_update(const char *path) {
    return pk_win32_open(path, GENERIC_READ | GENERIC_WRITE, OPEN_ALWAYS, 0, NULL);
}

bool pk_os_close(int fd) {
    return fd < 0 || CloseHandle(pk_win32_handle(fd)) || pk_win32_fail();
}

static bool is_live_pipe(int fd) {
    HANDLE pipe = pk_win32_handle(fd);
    return GetFileType(pipe) == FILE_TYPE_PIPE && PeekNamedPipe(pipe, NULL, 0, NULL, NULL, NULL);
}

/* Locks bind readers too, and LLVM's runtime holds one while it adds to a file. */
static int64_t read_from(int fd, void *bytes, size_t size, OVERLAPPED *place) {
    for (int waited_ms = 0;;) {
        DWORD got;
        if (ReadFile(pk_win32_handle(fd), bytes, (DWORD)PK_MIN(size, MAX_TRANSFER_BYTES), &got, place)) {
            // A pipe passes on its writer's empty writes, which are not its end.
            if (got > 0 || size == 0 || !is_live_pipe(fd)) return got;
            continue;
        }
        if (GetLastError() == ERROR_HANDLE_EOF || GetLastError() == ERROR_BROKEN_PIPE) return 0;
        pk_win32_fail();
        if (!wait_for_holder(&waited_ms)) return -1;
    }
}

int64_t pk_os_read(int fd, void *bytes, size_t size) {
    return read_from(fd, bytes, size, NULL);
}

/* Unlike pread, this moves the file's position. */
int64_t pk_os_read_at(int fd, void *bytes, size_t size, uint64_t offset) {
    return read_from(fd, bytes, size,
                     &(OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)});
}

bool pk_os_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        DWORD written, wanted = (DWORD)PK_MIN(size - done, MAX_TRANSFER_BYTES);
        if (!WriteFile(pk_win32_handle(fd), (const char *)bytes + done, wanted, &written, NULL))
            return pk_win32_fail();
        done += written;
    }
    return true;
}

/* Returns the new position, or -1. */
static int64_t seek(int fd, int64_t distance, DWORD from) {
    LARGE_INTEGER position;
    if (SetFilePointerEx(pk_win32_handle(fd), (LARGE_INTEGER){.QuadPart = distance}, &position, from))
        return position.QuadPart;
    pk_win32_fail();
    return -1;
}

bool pk_os_is_at_start(int fd) {
    return GetFileType(pk_win32_handle(fd)) == FILE_TYPE_DISK && seek(fd, 0, FILE_CURRENT) == 0;
}

bool pk_os_seek_to_end(int fd) {
    return seek(fd, 0, FILE_END) >= 0;
}

bool pk_native_seek(int fd, uint64_t offset) {
    return seek(fd, (int64_t)offset, FILE_BEGIN) >= 0;
}

bool pk_native_truncate(int fd, uint64_t size_bytes) {
    if (!pk_native_seek(fd, size_bytes)) return false;
    return SetEndOfFile(pk_win32_handle(fd)) || pk_win32_fail();
}

/* A directory's names go through the file system's journal, and there is no call to flush them. */
bool pk_os_sync(int fd) {
    struct pk_os_status status;
    if (!pk_os_status_of(fd, &status)) return false;
    return status.kind == PK_OS_DIRECTORY || FlushFileBuffers(pk_win32_handle(fd)) || pk_win32_fail();
}

bool pk_os_sync_directory(const char *path) {
    return pk_os_exists(path);
}

bool pk_os_reserve(int fd, uint64_t size_bytes) {
    struct pk_os_status status;
    if (!pk_os_status_of(fd, &status)) return false;
    return status.size_bytes >= size_bytes || pk_native_truncate(fd, size_bytes);
}

bool pk_win32_rename_open_file(int fd, const char *to) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(to, &wide)) return false;
    size_t name_bytes = wcslen(wide.text) * sizeof(wchar_t);
    DWORD size = (DWORD)(sizeof(FILE_RENAME_INFO) + name_bytes), flags = REPLACE_IF_EXISTS | EVEN_IF_OPEN;
    FILE_RENAME_INFO *request = calloc(1, size);
    if (!request) return false;
    request->FileNameLength = (DWORD)name_bytes;
    memcpy((char *)request + offsetof(FILE_RENAME_INFO, FileName), wide.text, name_bytes);
    memcpy(request, &flags, sizeof flags); // the older request reads its first byte as "replace"
    // Only NTFS and ReFS know the newer one.
    HANDLE file = pk_win32_handle(fd);
    bool ok = SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_WITH_FLAGS, request, size);
    if (!ok) ok = SetFileInformationByHandle(file, FileRenameInfo, request, size) || pk_win32_fail();
    free(request);
    return ok;
}

bool pk_os_rename(const char *from, const char *to) {
    DWORD flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    int fd = pk_win32_open(from, DELETE, OPEN_EXISTING, flags, NULL);
    bool ok = fd >= 0 && pk_win32_rename_open_file(fd, to);
    pk_os_close(fd);
    return ok;
}

bool pk_os_exchange(const char *a, const char *b) {
    (void)a, (void)b;
    errno = ENOSYS;
    return false;
}

bool pk_os_remove(const char *path) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return false;
    return DeleteFileW(wide.text) || pk_win32_fail();
}

bool pk_os_copy_file(const char *from, const char *to) {
    struct pk_wide_path wide_from, wide_to;
    if (!pk_win32_widen_path(from, &wide_from) || !pk_win32_widen_path(to, &wide_to)) return false;
    return CopyFileW(wide_from.text, wide_to.text, FALSE) || pk_win32_fail();
}

bool pk_os_set_modified(const char *path, int64_t modified_ns) {
    int fd = pk_win32_open(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (fd < 0) return false;
    FILE_BASIC_INFO times = {.LastWriteTime.QuadPart = pk_win32_ticks_of_ns(modified_ns)};
    bool ok = SetFileInformationByHandle(pk_win32_handle(fd), FileBasicInfo, &times, sizeof times) ||
              pk_win32_fail();
    pk_os_close(fd);
    return ok;
}

/* Windows takes no such advice about a file, and does not count a process's reads from disks. */
void pk_os_prefetch(const char *path, uint64_t max_bytes) {
    (void)path, (void)max_bytes;
}

void pk_os_expect_size(int fd, uint64_t size_bytes) {
    (void)fd, (void)size_bytes;
}

void pk_os_start_saving(int fd, uint64_t size_bytes) {
    (void)fd, (void)size_bytes;
}

uint64_t pk_os_disk_reads(void) {
    return 0;
}
