#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "os/file.h"

#define TEMPORARY_PREFIX ".profkit-tmp-"

enum {
    MAX_LINKS = 40,
    MAX_OUTPUT_DESCRIPTOR = 1024,
};

bool pk_output_is_temporary_name(const char *name) {
    return strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0;
}

/* The path of `name` in the directory of `path`. */
static char *sibling(const char *path, const char *name) {
    const char *slash = strrchr(path, '/');
    int directory_length = slash && name[0] != '/' ? (int)(slash - path + 1) : 0;
    char *joined;
    return asprintf(&joined, "%.*s%s", directory_length, path, name) < 0 ? NULL : joined;
}

/* Replacing a link would cut it, so go to where it points, even if nothing is there yet. */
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

/* Gives the open file a free temporary name, or with no open file creates one under such a name. */
static bool take_temporary_name(struct pk_output *out) {
    for (unsigned attempt = 0;; attempt++) {
        char name[64];
        snprintf(name, sizeof name, TEMPORARY_PREFIX "%ld-%u", (long)getpid(), attempt);
        char *path = sibling(out->destination, name);
        if (!path) return false;
        int result = out->buf.fd >= 0 ? link_descriptor(out->buf.fd, path)
                                      : pk_open(path, O_WRONLY | O_CREAT | O_EXCL);
        if (result >= 0) {
            if (out->buf.fd < 0) out->buf.fd = result;
            out->temporary = path;
            return true;
        }
        free(path);
        if (errno != EEXIST) return false;
    }
}

/* -1 where the system, the file system or a missing /proc rules a nameless file out. */
static int open_nameless(const char *destination) {
    int fd = -1;
#ifdef O_TMPFILE
    char *directory = sibling(destination, ".");
    if (directory && access("/proc/self/fd", X_OK) == 0) fd = pk_open(directory, O_TMPFILE | O_WRONLY);
    free(directory);
#endif
    return fd;
}

static bool open_replacement(struct pk_output *out, const struct stat *old) {
    if (old && access(out->path, W_OK) != 0) return false;
    out->destination = follow_links(out->path);
    if (!out->destination) return false;
    out->buf.fd = open_nameless(out->destination);
    if (out->buf.fd < 0 && !take_temporary_name(out)) return false;
    if (old) fchmod(out->buf.fd, old->st_mode & 0777); // some file systems have no modes
    return true;
}

/* The caller holds such a file open, and would not see one that took its place. */
static bool names_descriptor(const char *path) {
    static const char *const prefixes[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < PK_COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return false;
}

static bool open_file(struct pk_output *out) {
    struct stat old;
    if (stat(out->path, &old) != 0) return errno == ENOENT && open_replacement(out, NULL);
    if (S_ISREG(old.st_mode) && !names_descriptor(out->path)) return open_replacement(out, &old);
    out->buf.fd = pk_open(out->path, O_WRONLY | O_TRUNC);
    return out->buf.fd >= 0;
}

bool pk_output_open(struct pk_output *out, const char *path, struct pk_error *err) {
    if (strcmp(path, "-") == 0) {
        *out = (struct pk_output){.buf = {.has_file = true, .fd = STDOUT_FILENO}, .path = "standard output"};
        return true;
    }
    *out = (struct pk_output){.buf = {.has_file = true, .fd = -1}, .path = path, .owns_fd = true};
    if (open_file(out)) return true;
    pk_error_from_errno(err, path, "write");
    pk_output_discard(out);
    return false;
}

/* A network or FUSE file system may report a failed write only now. */
static bool close_file(struct pk_output *out) {
    out->owns_fd = false;
    return close(out->buf.fd) == 0;
}

/* A nameless file must be open to be linked. So it is closed after that, and removed again on an error. */
static bool close_linked_file(struct pk_output *out) {
    if (close_file(out)) return true;
    out->temporary = out->destination;
    out->destination = NULL;
    return false;
}

static bool publish(struct pk_output *out) {
    errno = out->buf.failure;
    if (errno) return false;
    if (!out->destination) return !out->owns_fd || close_file(out);
    if (out->is_durable && !pk_os_sync(out->buf.fd)) return false;
    if (!out->temporary) {
        if (link_descriptor(out->buf.fd, out->destination) == 0) return close_linked_file(out);
        if (errno != EEXIST || !take_temporary_name(out)) return false;
    }
    if (!close_file(out) || rename(out->temporary, out->destination) != 0) return false;
    free(out->temporary);
    out->temporary = NULL;
    return true;
}

static bool sync_name(const struct pk_output *out) {
    if (!out->is_durable || !out->destination) return true;
    char *directory = sibling(out->destination, ".");
    bool is_synced = directory && pk_os_sync_directory(directory);
    free(directory);
    return is_synced;
}

/* The file is closed while it still has a temporary name, and a signal's handler would not find it then. */
static void hold_off_signals(const struct pk_output *out, sigset_t *before) {
    sigset_t held;
    sigemptyset(&held);
    if (out->destination) sigfillset(&held); // a pipe may block, and must stay open to Ctrl-C
    pthread_sigmask(SIG_BLOCK, &held, before);
}

bool pk_output_commit(struct pk_output *out, struct pk_error *err) {
    sigset_t before;
    pk_buffer_flush(&out->buf);
    hold_off_signals(out, &before);
    bool published = publish(out) && sync_name(out);
    if (!published) pk_error_from_errno(err, out->path, "write");
    pk_output_discard(out);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return published;
}

void pk_output_discard(struct pk_output *out) {
    if (out->owns_fd && out->buf.fd >= 0) close(out->buf.fd);
    if (out->temporary) unlink(out->temporary);
    free(out->temporary);
    free(out->destination);
    pk_buffer_deinit(&out->buf);
    *out = (struct pk_output){0};
}

/* Appends, and returns the new end. A signal handler may not call snprintf. */
static char *append_decimal(char *end, unsigned number) {
    end = (char *)pk_format_decimal((uint8_t *)end, number);
    *end = '\0';
    return end;
}

void pk_output_abandon_all(void) {
    char own_prefix[64], link[32], path[PATH_MAX];
    stpcpy(append_decimal(stpcpy(own_prefix, "/" TEMPORARY_PREFIX), (unsigned)getpid()), "-");
    for (unsigned fd = 0; fd < MAX_OUTPUT_DESCRIPTOR; fd++) {
        int mode = fcntl((int)fd, F_GETFL);
        if (mode < 0 || (mode & O_ACCMODE) != O_WRONLY) continue;
        append_decimal(stpcpy(link, "/proc/self/fd/"), fd);
        ssize_t length = readlink(link, path, sizeof path - 1);
        if (length < 0) continue;
        path[length] = '\0';
        const char *name = strrchr(path, '/');
        if (name && strncmp(name, own_prefix, strlen(own_prefix)) == 0) unlink(path);
    }
}
