/* A file's kind, identity, size and times. */
#include <errno.h>

#include "os/common/native.h"
#include "os/windows/win32.h"

/* Devices, pipes, and files whose file system gives no numbers. No volume has this number. */
#define NO_VOLUME UINT64_MAX
#define FNV_PRIME UINT64_C(0x100000001b3)

static uint64_t join(DWORD high, DWORD low) {
    return (uint64_t)high << 32 | low;
}

static int64_t ns_of(FILETIME time) {
    return pk_win32_ns_of_ticks((int64_t)join(time.dwHighDateTime, time.dwLowDateTime));
}

static enum pk_os_kind kind_of(DWORD attributes) {
    return attributes & FILE_ATTRIBUTE_DIRECTORY ? PK_OS_DIRECTORY : PK_OS_REGULAR;
}

static struct pk_os_identity identity_by_path(wchar_t *path) {
    uint64_t hash = FNV_PRIME;
    for (const wchar_t *c = _wcsupr(path); *c; c++) hash = (hash ^ *c) * FNV_PRIME;
    return (struct pk_os_identity){NO_VOLUME, hash};
}

static struct pk_os_identity identity_of(HANDLE file, const BY_HANDLE_FILE_INFORMATION *facts) {
    uint64_t number = join(facts->nFileIndexHigh, facts->nFileIndexLow);
    // On ReFS only all 128 bits tell files apart.
    FILE_ID_INFO long_id;
    if (GetFileInformationByHandleEx(file, FileIdInfo, &long_id, sizeof long_id)) {
        uint64_t halves[2];
        memcpy(halves, &long_id.FileId, sizeof halves);
        number = halves[0] + halves[1] * UINT64_C(0x9e3779b97f4a7c15);
    }
    if (number != 0 && number != UINT64_MAX)
        return (struct pk_os_identity){facts->dwVolumeSerialNumber, number};
    // Some network file systems give every file the same number. Each input would pass for the output.
    wchar_t path[PK_OS_PATH_BYTES] = L"";
    GetFinalPathNameByHandleW(file, path, PK_OS_PATH_BYTES, FILE_NAME_OPENED | VOLUME_NAME_NT);
    return identity_by_path(path);
}

bool pk_os_status_of(int fd, struct pk_os_status *status) {
    HANDLE file = pk_win32_handle(fd);
    DWORD type = GetFileType(file);
    if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) {
        *status = (struct pk_os_status){.kind = type == FILE_TYPE_CHAR ? PK_OS_DEVICE : PK_OS_PIPE,
                                        .identity = {NO_VOLUME, (uint64_t)fd}};
        return true;
    }
    BY_HANDLE_FILE_INFORMATION facts;
    if (!GetFileInformationByHandle(file, &facts)) return pk_win32_fail();
    *status = (struct pk_os_status){
        .kind = kind_of(facts.dwFileAttributes),
        .identity = identity_of(file, &facts),
        .size_bytes = join(facts.nFileSizeHigh, facts.nFileSizeLow),
        .changed_ns = ns_of(facts.ftLastWriteTime),
        .modified_ns = ns_of(facts.ftLastWriteTime),
    };
    FILE_BASIC_INFO times;
    if (GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times) && times.ChangeTime.QuadPart)
        status->changed_ns = pk_win32_ns_of_ticks(times.ChangeTime.QuadPart);
    return true;
}

/* For a file that cannot be opened at all, its directory still tells most of it. */
static bool status_from_directory(wchar_t *path, struct pk_os_status *status) {
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(path, &found);
    if (search == INVALID_HANDLE_VALUE) return false;
    FindClose(search);
    *status = (struct pk_os_status){
        .kind = kind_of(found.dwFileAttributes),
        .identity = identity_by_path(path),
        .size_bytes = join(found.nFileSizeHigh, found.nFileSizeLow),
        .changed_ns = ns_of(found.ftLastWriteTime),
        .modified_ns = ns_of(found.ftLastWriteTime),
    };
    return true;
}

bool pk_os_status(const char *path, struct pk_os_status *status) {
    static const wchar_t pipes[] = L"\\\\.\\pipe\\";
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return false;
    // Opening a named pipe would use up its connection.
    if (_wcsnicmp(wide.text, pipes, wcslen(pipes)) == 0) {
        *status = (struct pk_os_status){.kind = PK_OS_PIPE, .identity = identity_by_path(wide.text)};
        return true;
    }
    int fd = pk_win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (fd < 0) return (errno == EACCES || errno == EBUSY) && status_from_directory(wide.text, status);
    bool ok = pk_os_status_of(fd, status);
    pk_os_close(fd);
    return ok;
}

bool pk_os_exists(const char *path) {
    return pk_os_status(path, &(struct pk_os_status){0});
}

/* Junctions count as links. Other reparse points, such as those of files in a cloud, do not. */
static bool is_link(const char *path) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return false;
    DWORD attributes = GetFileAttributesW(wide.text);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT)) return false;
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide.text, &found);
    if (search == INVALID_HANDLE_VALUE) return false;
    FindClose(search);
    return IsReparseTagNameSurrogate(found.dwReserved0);
}

bool pk_native_examine(struct pk_os_entry *entry) {
    entry->is_behind_link |= is_link(entry->path);
    return pk_os_status(entry->path, &entry->status);
}

char *pk_native_follow_links(const char *path) {
    char real[PK_OS_PATH_BYTES];
    return strdup(is_link(path) && pk_os_real_path(path, real) ? real : path);
}
