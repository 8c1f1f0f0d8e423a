/* How this system spells paths. Windows takes both kinds of slash, and a path there may start with a drive.
 * The paths that os/ returns have forward slashes everywhere. */
#ifndef PK_OS_PATH_H
#define PK_OS_PATH_H

#include <string.h>

#include "os/system.h"
#include "profkit/base.h"

#define PK_OS_SEPARATORS (PK_OS_IS_WINDOWS ? "/\\" : "/")
/* Between the paths of a variable such as PATH. */
#define PK_OS_PATH_LIST_SEPARATOR (PK_OS_IS_WINDOWS ? ';' : ':')

static inline bool pk_os_is_separator(char c) {
    return c == '/' || (PK_OS_IS_WINDOWS && c == '\\');
}

/* Whether the `length` bytes start with a drive, such as "C:". */
static inline bool pk_os_has_drive(const char *path, size_t length) {
    if (!PK_OS_IS_WINDOWS || length < 2 || path[1] != ':') return false;
    return (path[0] >= 'A' && path[0] <= 'Z') || (path[0] >= 'a' && path[0] <= 'z');
}

/* How many of the `length` bytes come before the path's last part: the directory with its separator. */
static inline size_t pk_os_directory_length(const char *path, size_t length) {
    size_t least = pk_os_has_drive(path, length) ? 2 : 0;
    while (length > least && !pk_os_is_separator(path[length - 1])) length--;
    return length;
}

/* The last part, which is empty if the path ends in a separator. */
static inline const char *pk_os_base_name(const char *path) {
    return path + pk_os_directory_length(path, strlen(path));
}

/* Cuts at the last separator. If there is none, it returns false and changes nothing. */
static inline bool pk_os_cut_path(struct pk_str path, struct pk_str *directory, struct pk_str *name) {
    size_t length = pk_os_directory_length(path.ptr, path.len);
    if (length == 0 || !pk_os_is_separator(path.ptr[length - 1])) return false;
    *directory = (struct pk_str){path.ptr, length - 1};
    *name = (struct pk_str){path.ptr + length, path.len - length};
    return true;
}

/* Whether two paths start with the same `length` bytes, but for the kind of slash. */
static inline bool pk_os_same_spelling(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (a[i] != b[i] && !(pk_os_is_separator(a[i]) && pk_os_is_separator(b[i]))) return false;
    return true;
}

/* Whether the path means the same in every directory of the current drive. */
static inline bool pk_os_is_absolute(const char *path) {
    return pk_os_is_separator(path[0]) || pk_os_has_drive(path, strlen(path));
}

#endif
