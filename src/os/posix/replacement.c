#include "os/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/num.h"
#include "os/common/draft.h"
#include "os/common/native.h"
#include "os/posix/posix.h"

enum {
    MAX_LINKS = 40,
    MAX_DRAFT_DESCRIPTOR = 1024,
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* ---- Opening ---- */

char *pk_native_follow_links(const char *path) {
    char *current = strdup(path);
    for (int i = 0; current && i < MAX_LINKS; i++) {
        char target[PATH_MAX];
        ssize_t length = readlink(current, target, sizeof target - 1);
        if (length < 0 && (errno == EINVAL || errno == ENOENT)) break; // not a link
        if (length >= 0) target[length] = '\0';
        char *next = length < 0 ? NULL : pk_sibling_path(current, target);
        free(current);
        current = next;
    }
    return current;
}

/* Gives the open draft a name that is free. If no draft is open, it creates one under such a name. */
static bool name_draft(struct pk_os_replacement *file) {
    for (unsigned attempt = 0; !file->draft_path; attempt++) {
        char *path = pk_draft_path(file, (unsigned)getpid(), attempt);
        if (!path) return false;
        int result = file->fd >= 0 ? pk_posix_link_descriptor(file->fd, path)
                                   : pk_posix_open(path, O_RDWR | O_CREAT | O_EXCL);
        if (result < 0) {
            free(path);
            if (errno == EEXIST) continue;
            return false;
        }
        if (file->fd < 0) file->fd = result;
        file->draft_path = path;
    }
    return true;
}

static bool open_draft(struct pk_os_replacement *file, const char *path) {
    file->destination = pk_native_follow_links(path);
    if (!file->destination) return false;
    char *directory = pk_sibling_path(file->destination, ".");
    if (directory) file->fd = pk_posix_open_nameless(directory);
    free(directory);
    return file->fd >= 0 || name_draft(file);
}

/* Whether errno says that the directory forbids a change, which the file itself may still allow. */
static bool is_refusal(void) {
    return errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY;
}

/* Returns whether the draft could take the old file's place with nobody the wiser. */
static bool imitate(const struct pk_os_replacement *file, const struct stat *old) {
    fchmod(file->fd, old->st_mode & 0777); // some file systems have no modes
    if (!pk_posix_copy_access_list(file->destination, file->fd) || old->st_nlink > 1) return false;
    struct stat draft;
    if (fstat(file->fd, &draft) == 0 && draft.st_uid == old->st_uid && draft.st_gid == old->st_gid)
        return true;
    return fchown(file->fd, old->st_uid, old->st_gid) == 0;
}

static bool open_over(struct pk_os_replacement *file, const char *path, const struct stat *old) {
    if (access(path, W_OK) != 0) return false;
    file->has_older = true;
    file->is_durable = pk_posix_may_be_locked_for_update(path);
    if (open_draft(file, path)) {
        file->must_copy = !imitate(file, old);
        return true;
    }
    if (!file->destination || !is_refusal()) return false;
    file->must_copy = true;
    file->fd = pk_posix_open_homeless();
    return file->fd >= 0;
}

/* The parent process holds such a file open, and would not see one that took its place. */
static bool names_descriptor(const char *path) {
    static const char *const prefixes[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < PK_COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i])) return true;
    return false;
}

bool pk_os_replacement_open(struct pk_os_replacement *file, const char *path) {
    *file = (struct pk_os_replacement){.fd = -1};
    struct stat old;
    if (stat(path, &old) != 0) return errno == ENOENT && open_draft(file, path);
    if (S_ISREG(old.st_mode) && !names_descriptor(path)) return open_over(file, path, &old);
    file->fd = pk_posix_open(path, O_WRONLY | O_TRUNC);
    return file->fd >= 0;
}

/* ---- Committing by a copy ---- */

/* A failure is passed over: the commit has happened, and a caller that tried again would add its counts
 * twice. */
static void sync_names(const struct pk_os_replacement *file) {
    char *directory = file->is_durable ? pk_sibling_path(file->destination, ".") : NULL;
    if (directory) pk_os_sync_directory(directory);
    free(directory);
}

static bool commit_by_copy(struct pk_os_replacement *file) {
    file->must_copy = true;
    // A kill or a power cut would tear the file, so the draft stays beside it until the copy is safe.
    if (file->is_durable && name_draft(file)) sync_names(file);
    return pk_draft_copy(file);
}

/* ---- Committing by a rename ---- */

/* A network or FUSE file system may report a failed write only now. */
static bool close_draft(struct pk_os_replacement *file) {
    int fd = file->fd;
    file->fd = -1;
    return pk_os_close(fd);
}

static bool commit_by_rename(struct pk_os_replacement *file) {
    if (!file->draft_path && pk_posix_link_descriptor(file->fd, file->destination) == 0) {
        if (close_draft(file)) return true;
        file->draft_path = file->destination; // so that it is removed again
        file->destination = NULL;
        return false;
    }
    if (!name_draft(file) || !close_draft(file)) return false;
    if (pk_os_rename(file->draft_path, file->destination)) {
        free(file->draft_path);
        file->draft_path = NULL;
        return true;
    }
    if (!is_refusal()) return false;
    file->fd = pk_os_open(file->draft_path, PK_OS_READ);
    return file->fd >= 0 && commit_by_copy(file);
}

static void remove_draft(struct pk_os_replacement *file) {
    int earlier_failure = errno;
    close_draft(file);
    if (file->draft_path) pk_os_remove(file->draft_path);
    free(file->draft_path);
    file->draft_path = NULL;
    errno = earlier_failure;
}

bool pk_os_replacement_commit(struct pk_os_replacement *file) {
    if (!file->destination) return close_draft(file);
    if (file->is_durable && !pk_os_sync(file->fd)) return false;
    // A signal must not cut a copy short, or leave behind a draft that is closed but still has its name.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool ok = file->must_copy ? commit_by_copy(file) : commit_by_rename(file);
    if (ok) sync_names(file);
    remove_draft(file);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return ok;
}

void pk_os_replacement_close(struct pk_os_replacement *file) {
    remove_draft(file);
    free(file->destination);
    file->destination = NULL;
}

char *pk_posix_append_decimal(char *end, unsigned number) {
    if (number >= 10) end = pk_posix_append_decimal(end, number / 10);
    *end++ = (char)('0' + number % 10);
    *end = '\0';
    return end;
}

/* The library keeps no list of its drafts, so this looks through the open descriptors. */
void pk_os_remove_drafts(void) {
    char own_prefix[64], path[PK_OS_PATH_BYTES];
    stpcpy(pk_posix_append_decimal(stpcpy(own_prefix, "/" PK_DRAFT_PREFIX), (unsigned)getpid()), "-");
    for (unsigned fd = 0; fd < MAX_DRAFT_DESCRIPTOR; fd++) {
        int mode = fcntl((int)fd, F_GETFL);
        if (mode < 0 || (mode & O_ACCMODE) != O_RDWR) continue;
        if (!pk_posix_path_of((int)fd, path)) continue;
        const char *name = strrchr(path, '/');
        if (name && starts_with(name, own_prefix)) unlink(path);
    }
}
