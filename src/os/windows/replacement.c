/* The draft is a file beside the destination that is marked for deletion until the commit, so nothing is left
 * if the process dies.
 *
 * Whether a file that another program has open can be replaced depends on what that program allows. The
 * commit tries a rename, then moving the old file out of the way, then a copy over it. */
#include "os/replacement.h"

#include <errno.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/common/draft.h"
#include "os/common/native.h"
#include "os/pipe.h"
#include "os/windows/win32.h"

enum {
    MAX_ATTEMPTS = 100,
    COPY_AFTER_MS = 200, // a rename is better, so a brief holder is waited for
};

/* ---- Opening ---- */

static bool mark_for_deletion(int fd, bool is_marked) {
    FILE_DISPOSITION_INFO mark = {is_marked};
    return SetFileInformationByHandle(pk_win32_handle(fd), FileDispositionInfo, &mark, sizeof mark) ||
           pk_win32_fail();
}

/* A server may refuse writes to a file that is so marked. */
static bool is_on_server(int fd) {
    FILE_REMOTE_PROTOCOL_INFO protocol;
    return GetFileInformationByHandleEx(pk_win32_handle(fd), FileRemoteProtocolInfo, &protocol,
                                        sizeof protocol);
}

static bool open_draft(struct pk_os_replacement *file, const char *path, SECURITY_ATTRIBUTES *security) {
    file->destination = pk_native_follow_links(path);
    if (!file->destination) return false;
    for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        char *draft = pk_draft_path(file, GetCurrentThreadId(), attempt);
        if (!draft) return false;
        file->fd = pk_win32_open(draft, GENERIC_READ | GENERIC_WRITE | DELETE, CREATE_NEW, 0, security);
        if (file->fd >= 0) {
            file->draft_path = draft;
            if (!is_on_server(file->fd)) mark_for_deletion(file->fd, true);
            return true;
        }
        free(draft);
        // The name of a draft that is marked for deletion is taken too, though the file counts as absent.
        if (errno != EEXIST && errno != ENOENT) return false;
    }
    return false;
}

/* Who may use the file, from malloc. NULL if its file system does not keep that. */
static void *read_access_list(const wchar_t *path) {
    DWORD size = 0;
    GetFileSecurityW(path, DACL_SECURITY_INFORMATION, NULL, 0, &size);
    void *list = size ? malloc(size) : NULL;
    if (list && GetFileSecurityW(path, DACL_SECURITY_INFORMATION, list, size, &size)) return list;
    free(list);
    return NULL;
}

static bool has_other_names(const char *path) {
    BY_HANDLE_FILE_INFORMATION facts;
    int fd = pk_win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, 0, NULL);
    bool is_known = fd >= 0 && GetFileInformationByHandle(pk_win32_handle(fd), &facts);
    pk_os_close(fd);
    return is_known && facts.nNumberOfLinks > 1;
}

static bool open_over(struct pk_os_replacement *file, const char *path) {
    struct pk_wide_path wide;
    if (!pk_win32_widen_path(path, &wide)) return false;
    DWORD attributes = GetFileAttributesW(wide.text);
    if (attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_READONLY)) {
        errno = EACCES;
        return false;
    }
    file->is_durable = pk_win32_may_be_locked_for_update(path);
    file->must_copy = has_other_names(path);
    SECURITY_ATTRIBUTES security = {sizeof security, read_access_list(wide.text), FALSE};
    bool is_open = open_draft(file, path, &security);
    free(security.lpSecurityDescriptor);
    if (is_open || errno != EACCES) return is_open;
    // The directory forbids new files, but the old one may allow writing.
    file->must_copy = true;
    file->fd = pk_os_open_scratch();
    return file->fd >= 0;
}

bool pk_os_replacement_open(struct pk_os_replacement *file, const char *path) {
    *file = (struct pk_os_replacement){.fd = -1};
    struct pk_os_status old;
    if (!pk_os_status(path, &old)) return errno == ENOENT && open_draft(file, path, NULL);
    if (old.kind == PK_OS_REGULAR) return open_over(file, path);
    file->fd = pk_win32_open(path, GENERIC_WRITE, OPEN_EXISTING, 0, NULL);
    return file->fd >= 0;
}

/* ---- Committing ---- */

static bool rename_draft(struct pk_os_replacement *file) {
    if (!pk_win32_rename_open_file(file->fd, file->destination)) return false;
    free(file->draft_path);
    file->draft_path = NULL;
    if (file->is_durable) pk_os_sync(file->fd); // which writes the journal, with the new name
    return true;
}

/* Where a file system cannot replace an open file, it can still rename one. Those who have it open keep the
 * old content, which goes when they close it. */
static bool move_old_file_and_rename(struct pk_os_replacement *file) {
    char *aside;
    if (asprintf(&aside, "%s-%" PRIx64, file->draft_path, (uint64_t)pk_os_now_ns()) < 0) return false;
    int old = pk_win32_open(file->destination, DELETE, OPEN_EXISTING, 0, NULL);
    bool is_moved = old >= 0 && pk_win32_rename_open_file(old, aside);
    bool ok = is_moved && rename_draft(file);
    int cause = errno;
    if (ok) mark_for_deletion(old, true);
    if (is_moved && !ok) pk_win32_rename_open_file(old, file->destination);
    pk_os_close(old);
    free(aside);
    errno = cause;
    return ok;
}

static bool try_commit(struct pk_os_replacement *file, bool may_copy) {
    if (!file->must_copy) {
        if (rename_draft(file)) return true;
        if (errno != EACCES && errno != EBUSY) return false;
        // The only copy of some counts must never be without its name. It is open, too, for our own lock.
        if (!file->is_durable && move_old_file_and_rename(file)) return true;
        errno = EBUSY;
        if (!file->is_durable && !may_copy) return false;
    }
    if (!pk_draft_copy(file)) return false;
    file->must_copy = true;
    return true;
}

static void remove_draft(struct pk_os_replacement *file) {
    int earlier_failure = errno;
    if (file->draft_path) mark_for_deletion(file->fd, true);
    pk_os_close(file->fd);
    file->fd = -1;
    free(file->draft_path);
    file->draft_path = NULL;
    errno = earlier_failure;
}

bool pk_os_replacement_commit(struct pk_os_replacement *file) {
    if (!file->destination) return true;
    if (file->is_durable && !pk_os_sync(file->fd)) return false;
    if (file->draft_path && !mark_for_deletion(file->fd, false) && !is_on_server(file->fd)) return false;
    bool had_name = file->draft_path != NULL, ok;
    for (int waited_ms = 0;; waited_ms += PK_RETRY_MS) {
        ok = try_commit(file, waited_ms >= COPY_AFTER_MS);
        bool is_left_for_recovery = had_name && !file->draft_path;
        if (ok || errno != EBUSY || is_left_for_recovery || waited_ms >= PK_PATIENCE_MS) break;
        pk_os_sleep_ms(PK_RETRY_MS);
    }
    remove_draft(file);
    return ok;
}

void pk_os_replacement_close(struct pk_os_replacement *file) {
    int earlier_failure = errno;
    // The draft of a recovery is open only for reading, so it is removed by its name.
    if (file->draft_path && !mark_for_deletion(file->fd, true)) pk_os_remove(file->draft_path);
    errno = earlier_failure;
    remove_draft(file);
    free(file->destination);
    file->destination = NULL;
}

/* The system does it. */
void pk_os_remove_drafts(void) {
}
