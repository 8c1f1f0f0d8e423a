/* Paths between UTF-8 and UTF-16, and the paths that the system reports. */
#include <errno.h>
#include <stdlib.h>
#include <wchar.h>

#include "base/num.h"
#include "os/windows/win32.h"

#define LONG_PREFIX L"\\\\?\\"
#define LONG_SHARE_PREFIX L"\\\\?\\UNC\\"

enum {
    MAX_PLAIN_LENGTH = MAX_PATH - 13 // a directory must leave room for a name of 8.3 characters
};

static bool starts_with(const wchar_t *text, const wchar_t *prefix) {
    return wcsncmp(text, prefix, wcslen(prefix)) == 0;
}

wchar_t *pk_win32_widen(const char *text) {
    int length = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = calloc((size_t)length + 1, sizeof *wide);
    if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, length);
    return wide;
}

char *pk_win32_narrow(const wchar_t *text) {
    int size = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = calloc((size_t)size + 1, 1);
    if (narrow) WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, size, NULL, NULL);
    return narrow;
}

/* For the calls that return a path's length, or 0, or the room that it would need. */
static bool check_length(DWORD length) {
    if (length == 0) return pk_win32_fail();
    if (length < PK_OS_PATH_BYTES) return true;
    errno = ENAMETOOLONG;
    return false;
}

bool pk_win32_widen_path(const char *path, struct pk_wide_path *wide) {
    wchar_t given[PK_OS_PATH_BYTES], full[PK_OS_PATH_BYTES];
    if (!*path) {
        errno = ENOENT;
        return false;
    }
    if (!MultiByteToWideChar(CP_UTF8, 0, path, -1, given, PK_COUNT_OF(given))) return pk_win32_fail();
    DWORD length = GetFullPathNameW(given, PK_COUNT_OF(full), full, NULL);
    if (!check_length(length)) return false;
    if (length <= MAX_PLAIN_LENGTH || starts_with(full, LONG_PREFIX) || starts_with(full, L"\\\\.\\"))
        wcscpy(wide->text, full);
    else if (starts_with(full, L"\\\\"))
        wcscat(wcscpy(wide->text, LONG_SHARE_PREFIX), full + 2);
    else
        wcscat(wcscpy(wide->text, LONG_PREFIX), full);
    return true;
}

bool pk_win32_narrow_path(const wchar_t *wide, char path[PK_OS_PATH_BYTES]) {
    int used = 0;
    if (starts_with(wide, LONG_SHARE_PREFIX)) {
        wide += wcslen(LONG_SHARE_PREFIX) - 1;
        path[used++] = '/';
    } else if (starts_with(wide, LONG_PREFIX)) {
        wide += wcslen(LONG_PREFIX);
    }
    if (!WideCharToMultiByte(CP_UTF8, 0, wide, -1, path + used, PK_OS_PATH_BYTES - used, NULL, NULL))
        return pk_win32_fail();
    for (char *c = path; *c; c++)
        if (*c == '\\') *c = '/';
    return true;
}

bool pk_os_real_path(const char *path, char real[PK_OS_PATH_BYTES]) {
    struct pk_wide_path wide;
    int fd = pk_win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (fd < 0) return false;
    DWORD length = GetFinalPathNameByHandleW(pk_win32_handle(fd), wide.text, PK_OS_PATH_BYTES, 0);
    pk_os_close(fd);
    // Some drivers, such as those of disks in memory, cannot tell.
    if (!check_length(length) && !pk_win32_widen_path(path, &wide)) return false;
    return pk_win32_narrow_path(wide.text, real);
}

bool pk_os_current_directory(char path[PK_OS_PATH_BYTES]) {
    wchar_t wide[PK_OS_PATH_BYTES];
    return check_length(GetCurrentDirectoryW(PK_COUNT_OF(wide), wide)) && pk_win32_narrow_path(wide, path);
}

bool pk_os_own_path(char path[PK_OS_PATH_BYTES]) {
    wchar_t wide[PK_OS_PATH_BYTES];
    char named[PK_OS_PATH_BYTES];
    if (!check_length(GetModuleFileNameW(NULL, wide, PK_COUNT_OF(wide)))) return false;
    return pk_win32_narrow_path(wide, named) && pk_os_real_path(named, path);
}
