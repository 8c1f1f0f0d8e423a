#include "os/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/num.h"
#include "os/memory.h"
#include "os/posix/posix.h"

#define DRAFT_PREFIX ".profkit-tmp-"

enum {
    MAX_LINKS = 40,
    MAX_DRAFT_DESCRIPTOR = 1024,
    MAX_NOTICE_BYTES = 64,
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pk_os_is_draft_name(const char *name) {
    return starts_with(name, DRAFT_PREFIX);
}

/* ---- Opening ---- */

/* The path of `name` in the directory of `path`. */
static char *sibling(const char *path, const char *name) {
    const char *slash = strrchr(path, '/');
    int directory_length = slash && name[0] != '/' ? (int)(slash - path + 1) : 0;
    char *joined;
    return asprintf(&joined, "%.*s%s", directory_length, path, name) < 0 ? NULL : joined;
}

/* Replacing a symbolic link would cut it, so go to where it points, even if nothing is there yet. */
static char *follow_links(const char *path) {
    char *current = strdup(path);
    for (int i = 0; current && i < MAX_LINKS; i++) {
        char target[PATH_MAX];
        ssize_t length = readlink(current, target, sizeof target - 1);
        if (length < 0 && (errno == EINVAL || errno == ENOENT)) break; // not a link
        if (length >= 0) target[length] = '\0';
        char *next = length < 0 ? NULL : sibling(current, target);
        free(current);
        current = next;
    }
    return current;
}

static int link_descriptor(int fd, const char *path) {
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

/* Gives the open draft a name that is free. If no draft is open, it creates one under such a name. */
static bool name_draft(struct pk_os_replacement *file) {
    for (unsigned attempt = 0; !file->draft_path; attempt++) {
        char name[64];
        snprintf(name, sizeof name, DRAFT_PREFIX "%ld-%u", (long)getpid(), attempt);
        char *path = sibling(file->destination, name);
        if (!path) return false;
        int result =
            file->fd >= 0 ? link_descriptor(file->fd, path) : pk_posix_open(path, O_RDWR | O_CREAT | O_EXCL);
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

/* A nameless draft needs the file system's support, and /proc to get its name later. */
static bool open_draft(struct pk_os_replacement *file, const char *path) {
    file->destination = follow_links(path);
    if (!file->destination) return false;
    char *directory = sibling(file->destination, ".");
    if (directory && access("/proc/self/fd", X_OK) == 0)
        file->fd = pk_posix_open(directory, O_TMPFILE | O_RDWR);
    free(directory);
    return file->fd >= 0 || name_draft(file);
}

/* Whether errno says that the directory forbids a change, which the file itself may still allow. */
static bool is_refusal(void) {
    return errno == EACCES || errno == EPERM || errno == EROFS || errno == EBUSY;
}

/* The draft may have inherited an access control list from its directory, which the old file lacks. */
static bool copy_access_list(const struct pk_os_replacement *file) {
    static const char attribute[] = "system.posix_acl_access";
    char list[4096];
    ssize_t size = getxattr(file->destination, attribute, list, sizeof list);
    if (size > 0) return fsetxattr(file->fd, attribute, list, (size_t)size, 0) == 0;
    if (size < 0 && errno == ERANGE) return false;
    fremovexattr(file->fd, attribute);
    return true;
}

/* Returns whether the draft could take the old file's place with nobody the wiser. */
static bool imitate(const struct pk_os_replacement *file, const struct stat *old) {
    fchmod(file->fd, old->st_mode & 0777); // some file systems have no modes
    if (!copy_access_list(file) || old->st_nlink > 1) return false;
    struct stat draft;
    if (fstat(file->fd, &draft) == 0 && draft.st_uid == old->st_uid && draft.st_gid == old->st_gid)
        return true;
    return fchown(file->fd, old->st_uid, old->st_gid) == 0;
}

static bool open_over(struct pk_os_replacement *file, const char *path, const struct stat *old) {
    if (access(path, W_OK) != 0) return false;
    file->is_durable = pk_posix_may_be_locked_for_update(path);
    if (open_draft(file, path)) {
        file->must_copy = !imitate(file, old);
        return true;
    }
    if (!file->destination || !is_refusal()) return false;
    file->must_copy = true;
    file->fd = pk_posix_avoid_standard_streams(memfd_create("draft", MFD_CLOEXEC));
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

static bool write_at(int fd, const char *bytes, size_t size, size_t offset) {
    return lseek(fd, (off_t)offset, SEEK_SET) >= 0 && pk_os_write_all(fd, bytes, size);
}

/* Returns a copy of the first `size` bytes, from malloc, or NULL. */
static char *read_start(int fd, size_t size) {
    char *bytes = calloc(size + 1, 1);
    for (size_t done = 0; bytes && done < size;) {
        int64_t got = pk_os_read_at(fd, bytes + done, size - done, done);
        if (got == 0) break;
        if (got < 0) {
            free(bytes);
            return NULL;
        }
        done += (size_t)got;
    }
    return bytes;
}

/* A mixture of two profiles can pass for a whole one. So the file starts with a notice until all the rest is
 * in place: PK_OS_TORN_MARK, the name of the draft if that is safely on the disk, and a NUL. */
static bool write_under_notice(int fd, const char *bytes, size_t size, const char *notice, bool is_durable) {
    size_t head = PK_MIN(strlen(notice) + 1, size);
    if (!write_at(fd, notice, head, 0)) return false;
    if (is_durable && !pk_os_sync(fd)) return false;
    if (!write_at(fd, bytes + head, size - head, head)) return false;
    if (ftruncate(fd, (off_t)size) != 0) return false;
    if (is_durable && !pk_os_sync(fd)) return false;
    if (!write_at(fd, bytes, head, 0)) return false;
    return !is_durable || pk_os_sync(fd);
}

static void keep_draft(struct pk_os_replacement *file) {
    free(file->draft_path);
    file->draft_path = NULL;
}

/* After a failure, the old bytes are written back. */
static bool overwrite(struct pk_os_replacement *file, int fd, const char *bytes, size_t size) {
    struct pk_os_status old;
    if (!pk_os_status_of(fd, &old)) return false;
    char *old_bytes = read_start(fd, old.size_bytes);
    if (!old_bytes) return false;
    char notice[MAX_NOTICE_BYTES];
    const char *draft = file->is_durable && file->draft_path ? strrchr(file->draft_path, '.') : "";
    snprintf(notice, sizeof notice, PK_OS_TORN_MARK "%s", draft);
    bool ok = write_under_notice(fd, bytes, size, notice, file->is_durable);
    int cause = errno;
    if (!ok && !write_under_notice(fd, old_bytes, old.size_bytes, notice, false)) keep_draft(file);
    free(old_bytes);
    errno = cause;
    return ok;
}

static bool copy_draft(struct pk_os_replacement *file) {
    struct pk_os_status draft;
    if (!pk_os_status_of(file->fd, &draft)) return false;
    const char *bytes = draft.size_bytes ? pk_os_map(file->fd, 0, draft.size_bytes) : "";
    if (!bytes) return false;
    int fd = pk_posix_open(file->destination, O_RDWR);
    if (fd < 0 && errno == ENOENT) fd = pk_posix_open(file->destination, O_RDWR | O_CREAT);
    bool ok = fd >= 0 && overwrite(file, fd, bytes, draft.size_bytes);
    if (!pk_os_close(fd)) ok = false;
    if (draft.size_bytes) pk_os_unmap(bytes, draft.size_bytes);
    return ok;
}

/* A failure is passed over: the commit has happened, and a caller that tried again would add its counts
 * twice. */
static void sync_names(const struct pk_os_replacement *file) {
    char *directory = file->is_durable ? sibling(file->destination, ".") : NULL;
    if (directory) pk_os_sync_directory(directory);
    free(directory);
}

static bool commit_by_copy(struct pk_os_replacement *file) {
    file->must_copy = true;
    // A kill or a power cut would tear the file, so the draft stays beside it until the copy is safe.
    if (file->is_durable && name_draft(file)) sync_names(file);
    return copy_draft(file);
}

/* ---- Committing by a rename ---- */

/* A network or FUSE file system may report a failed write only now. */
static bool close_draft(struct pk_os_replacement *file) {
    int fd = file->fd;
    file->fd = -1;
    return pk_os_close(fd);
}

static bool commit_by_rename(struct pk_os_replacement *file) {
    if (!file->draft_path && link_descriptor(file->fd, file->destination) == 0) {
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

bool pk_os_replacement_recover(const char *path, int fd) {
    char notice[MAX_NOTICE_BYTES] = "";
    if (pk_os_read_at(fd, notice, sizeof notice - 1, 0) < 0) return false;
    if (!starts_with(notice, PK_OS_TORN_MARK DRAFT_PREFIX) || strchr(notice, '/')) return true;
    struct pk_os_replacement file = {.fd = -1, .destination = follow_links(path), .is_durable = true};
    if (file.destination) file.draft_path = sibling(file.destination, notice + strlen(PK_OS_TORN_MARK));
    if (file.draft_path) file.fd = pk_os_open(file.draft_path, PK_OS_READ);
    bool ok = file.fd >= 0 ? copy_draft(&file) : errno == ENOENT; // without the draft, reading it will fail
    if (!ok) keep_draft(&file);
    pk_os_replacement_close(&file);
    return ok;
}

/* Returns the new end of the text. A signal handler may not call snprintf. */
static char *append_decimal(char *end, unsigned number) {
    if (number >= 10) end = append_decimal(end, number / 10);
    *end++ = (char)('0' + number % 10);
    *end = '\0';
    return end;
}

/* The library keeps no list of its drafts, so this looks through the open descriptors. */
void pk_os_remove_drafts(void) {
    char own_prefix[64], link[32], path[PATH_MAX];
    stpcpy(append_decimal(stpcpy(own_prefix, "/" DRAFT_PREFIX), (unsigned)getpid()), "-");
    for (unsigned fd = 0; fd < MAX_DRAFT_DESCRIPTOR; fd++) {
        int mode = fcntl((int)fd, F_GETFL);
        if (mode < 0 || (mode & O_ACCMODE) != O_RDWR) continue;
        append_decimal(stpcpy(link, "/proc/self/fd/"), fd);
        ssize_t length = readlink(link, path, sizeof path - 1);
        if (length < 0) continue;
        path[length] = '\0';
        const char *name = strrchr(path, '/');
        if (name && starts_with(name, own_prefix)) unlink(path);
    }
}
