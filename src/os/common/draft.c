#include "os/common/draft.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/num.h"
#include "os/common/native.h"
#include "os/memory.h"
#include "os/path.h"

enum {
    MAX_NOTICE_BYTES = 64
};

bool pk_os_is_draft_name(const char *name) {
    return strncmp(name, PK_DRAFT_PREFIX, strlen(PK_DRAFT_PREFIX)) == 0;
}

char *pk_sibling_path(const char *path, const char *name) {
    int directory_length = pk_os_is_separator(name[0]) ? 0 : (int)(pk_os_base_name(path) - path);
    char *joined;
    return asprintf(&joined, "%.*s%s", directory_length, path, name) < 0 ? NULL : joined;
}

char *pk_draft_path(const struct pk_os_replacement *file, unsigned process_id, unsigned attempt) {
    char name[MAX_NOTICE_BYTES];
    snprintf(name, sizeof name, PK_DRAFT_PREFIX "%u-%u", process_id, attempt);
    return pk_sibling_path(file->destination, name);
}

static bool write_at(int fd, const char *bytes, size_t size, size_t offset) {
    return pk_native_seek(fd, offset) && pk_os_write_all(fd, bytes, size);
}

char *pk_read_start(int fd, size_t size) {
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
    if (!pk_native_truncate(fd, size)) return false;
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
    char *old_bytes = pk_read_start(fd, old.size_bytes);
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

bool pk_draft_copy(struct pk_os_replacement *file) {
    struct pk_os_status draft;
    if (!pk_os_status_of(file->fd, &draft)) return false;
    const char *bytes = draft.size_bytes ? pk_os_map(file->fd, 0, draft.size_bytes) : "";
    if (!bytes) return false;
    int fd = pk_native_open_to_update(file->destination);
    bool ok = fd >= 0 && overwrite(file, fd, bytes, draft.size_bytes);
    if (!pk_os_close(fd)) ok = false;
    if (draft.size_bytes) pk_os_unmap(bytes, draft.size_bytes);
    return ok;
}

bool pk_os_replacement_recover(const char *path, int fd) {
    char notice[MAX_NOTICE_BYTES] = "";
    if (pk_os_read_at(fd, notice, sizeof notice - 1, 0) < 0) return false;
    if (strncmp(notice, PK_OS_TORN_MARK, strlen(PK_OS_TORN_MARK)) != 0) return true;
    const char *name = notice + strlen(PK_OS_TORN_MARK);
    if (!pk_os_is_draft_name(name) || pk_os_base_name(name) != name) return true;
    struct pk_os_replacement file = {
        .fd = -1, .destination = pk_native_follow_links(path), .is_durable = true};
    if (file.destination) file.draft_path = pk_sibling_path(file.destination, name);
    if (file.draft_path) file.fd = pk_os_open(file.draft_path, PK_OS_READ);
    bool ok =
        file.fd >= 0 ? pk_draft_copy(&file) : errno == ENOENT; // without the draft, reading it will fail
    if (!ok) keep_draft(&file);
    pk_os_replacement_close(&file);
    return ok;
}
