/* What the files for Windows share. Nothing outside this folder includes it.
 *
 * Paths are UTF-8 outside this folder and UTF-16 in every call. A descriptor is a handle, of which only 32
 * bits count and which is a multiple of 4, so 0, 1 and 2 are free to stand for the standard streams. */
#ifndef PK_OS_WINDOWS_WIN32_H
#define PK_OS_WINDOWS_WIN32_H

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "os/file.h"

/* No handle of ours keeps another program from doing anything to the file. */
#define PK_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* How long to wait for a file that another program holds, as virus scanners do for a moment. */
#define PK_PATIENCE_MS 2000
#define PK_RETRY_MS 20

/* Sets errno from the last call's failure, and returns false. */
bool pk_win32_fail(void);

struct pk_wide_path {
    wchar_t text[PK_OS_PATH_BYTES + sizeof "\\\\?\\UNC"];
};

/* Makes the path absolute, in a form that may be longer than MAX_PATH. This and the next set errno. */
bool pk_win32_widen_path(const char *path, struct pk_wide_path *wide);
/* The other way, with forward slashes. */
bool pk_win32_narrow_path(const wchar_t *wide, char path[PK_OS_PATH_BYTES]);
/* These two return a string from malloc, or NULL. */
wchar_t *pk_win32_widen(const char *text);
char *pk_win32_narrow(const wchar_t *text);

HANDLE pk_win32_handle(int fd);
/* CreateFileW. `security` may be NULL. */
int pk_win32_open(const char *path, DWORD access, DWORD disposition, DWORD flags,
                  SECURITY_ATTRIBUTES *security);
/* Replaces `to` if it exists. The file is open with DELETE access. */
bool pk_win32_rename_open_file(int fd, const char *to);
/* Whether any process has pk_os_lock_for_update's lock on the file. True if that cannot be found out. */
bool pk_win32_may_be_locked_for_update(const char *path);

/* Windows counts steps of 100 ns since 1601. */
int64_t pk_win32_ns_of_ticks(int64_t ticks);
int64_t pk_win32_ticks_of_ns(int64_t calendar_ns);

#endif
