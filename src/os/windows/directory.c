/* Directories, wildcards, and temporary files. */
#include "os/directory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/common/native.h"
#include "os/path.h"
#include "os/pipe.h"
#include "os/start.h"
#include "os/windows/win32.h"

static bool make_new_directory(const char *path) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return false;
    return CreateDirectoryW(wide.text, NULL) || pk_win32_fail();
}

/* For the root of a drive, the failure is not that it exists. */
bool pk_native_make_directory(const char *path) {
    if (make_new_directory(path) || errno == EEXIST) return true;
    int cause = errno;
    bool exists = pk_os_exists(path);
    errno = cause;
    return exists;
}

bool pk_os_remove_directory(const char *path) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return false;
    return RemoveDirectoryW(wide.text) || pk_win32_fail();
}

/* ---- Listing ---- */

static bool add_name(struct pk_listing *listing, const wchar_t *name) {
    if (wcscmp(name, L".") == 0 || wcscmp(name, L"..") == 0) return true;
    bool is_full = (listing->count & (listing->count - 1)) == 0; // the room is a power of two
    if (is_full) {
        void **grown = realloc(listing->entries, (2 * listing->count + 1) * sizeof *grown);
        if (!grown) return false;
        listing->entries = grown;
    }
    listing->entries[listing->count] = pk_win32_narrow(name);
    return listing->entries[listing->count++] != NULL;
}

static void free_listing(struct pk_listing *listing) {
    for (size_t i = 0; i < listing->count; i++) free(listing->entries[i]);
    free(listing->entries);
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The system matches a file's hidden short name too, so that "*.pro" would take "a.profraw". As for the
 * system, a final ".*" also fits a name with no dot. */
static bool fits(const wchar_t *name, const wchar_t *pattern) {
    const wchar_t *after_star = NULL, *retry = NULL;
    while (*name) {
        if (*pattern == L'*') {
            after_star = ++pattern;
            retry = name;
        } else if (*pattern == L'?' || CompareStringOrdinal(name, 1, pattern, 1, TRUE) == CSTR_EQUAL) {
            name++;
            pattern++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    pattern += wcsspn(pattern, L"*");
    return !*pattern || wcscmp(pattern, L".*") == 0;
}

/* The pattern may have wildcards in its last part. */
static bool list_matches(const char *pattern, bool is_sorted, struct pk_listing *listing) {
    *listing = (struct pk_listing){0};
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(pattern, &wide)) return false;
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileExW(wide.text, FindExInfoBasic, &found, FindExSearchNameMatch, NULL,
                                     FIND_FIRST_EX_LARGE_FETCH);
    if (search == INVALID_HANDLE_VALUE) return GetLastError() == ERROR_FILE_NOT_FOUND || pk_win32_fail();
    const wchar_t *last_part = wcsrchr(wide.text, L'\\') + 1;
    bool ok = true;
    do
        if (fits(found.cFileName, last_part)) ok = add_name(listing, found.cFileName);
    while (ok && FindNextFileW(search, &found));
    if (ok && GetLastError() != ERROR_NO_MORE_FILES) ok = pk_win32_fail();
    FindClose(search);
    if (!ok)
        free_listing(listing);
    else if (is_sorted)
        qsort(listing->entries, listing->count, sizeof *listing->entries, compare_names);
    return ok;
}

bool pk_native_list(const char *path, bool is_sorted, struct pk_listing *listing) {
    char *pattern;
    if (asprintf(&pattern, "%s%s*", path, *pk_os_base_name(path) ? "/" : "") < 0) return false;
    bool ok = list_matches(pattern, is_sorted, listing);
    free(pattern);
    return ok;
}

const char *pk_native_listed_name(const void *entry) {
    return entry;
}

/* ---- Wildcards ---- */

struct expansion {
    bool (*add)(void *context, const char *path);
    void *context;
    size_t n_added;
};

static const char *first_wildcard(const char *path) {
    static const char long_prefix[] = "\\\\?\\";
    if (strncmp(path, long_prefix, strlen(long_prefix)) == 0) path += strlen(long_prefix);
    return strpbrk(path, "*?");
}

/* Expands the first part that has a wildcard, and then the rest of each result. */
static bool expand(const char *path, struct expansion *to) {
    const char *wildcard = first_wildcard(path);
    if (!wildcard) {
        if (!pk_os_exists(path)) return errno == ENOENT || errno == ENOTDIR;
        to->n_added++;
        return to->add(to->context, path);
    }
    const char *rest = wildcard + strcspn(wildcard, "/\\");
    int directory_length = (int)pk_os_directory_length(path, (size_t)(wildcard - path));
    char text[PK_OS_PATH_BYTES];
    snprintf(text, sizeof text, "%.*s", (int)(rest - path), path);
    struct pk_listing matches;
    if (!list_matches(text, true, &matches)) return errno == ENOENT || errno == ENOTDIR;
    bool ok = true;
    for (size_t i = 0; ok && i < matches.count; i++) {
        snprintf(text, sizeof text, "%.*s%s%s", directory_length, path, (const char *)matches.entries[i],
                 rest);
        ok = expand(text, to);
    }
    free_listing(&matches);
    return ok;
}

bool pk_os_expand_wildcards(const char *word, bool (*add)(void *context, const char *path), void *context) {
    struct expansion to = {add, context, 0};
    if (first_wildcard(word) && !expand(word, &to)) return false;
    return to.n_added > 0 || add(context, word);
}

/* ---- Temporary files ---- */

/* Each user has a folder of their own for these, which others cannot enter. */
static bool name_temporary(char path[PK_OS_PATH_BYTES]) {
    wchar_t folder[MAX_PATH + 1];
    if (!GetTempPathW(MAX_PATH + 1, folder)) return pk_win32_fail();
    if (!pk_win32_narrow_path(folder, path)) return false;
    size_t length = strlen(path);
    snprintf(path + length, PK_OS_PATH_BYTES - length, "profkit-%lx-%" PRIx64, GetCurrentThreadId(),
             (uint64_t)pk_os_now_ns());
    return true;
}

bool pk_os_make_temporary_directory(char path[PK_OS_PATH_BYTES]) {
    while (name_temporary(path)) {
        if (make_new_directory(path)) return true;
        if (errno != EEXIST) break;
    }
    return false;
}

int pk_os_open_scratch(void) {
    for (char path[PK_OS_PATH_BYTES]; name_temporary(path);) {
        int fd = pk_win32_open(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                               FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE, NULL);
        if (fd >= 0 || errno != EEXIST) return fd;
    }
    return -1;
}

int pk_os_descriptor_named(const char *path) {
    return strcmp(path, "-") == 0 ? PK_OS_STDIN : -1;
}

/* `fd` can only be standard input. */
bool pk_os_replace_by_scratch(int fd, int scratch, struct pk_str content) {
    (void)fd;
    if (!pk_os_write_all(scratch, content.ptr, content.len) || !pk_native_seek(scratch, 0)) return false;
    HANDLE self = GetCurrentProcess(), copy;
    if (!DuplicateHandle(self, pk_win32_handle(scratch), self, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return pk_win32_fail();
    return SetStdHandle(STD_INPUT_HANDLE, copy) || pk_win32_fail();
}
