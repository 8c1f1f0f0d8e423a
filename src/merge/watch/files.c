#include "merge/watch/files.h"

#include <errno.h>

#include "base/loss.h"
#include "base/map.h"
#include "base/str.h"
#include "instr/instr.h"
#include "os/clock.h"
#include "os/lock.h"

enum {
    QUIET_MS = 100, // LLVM's runtime closes and reopens a file between the modules of one process
};

static bool add_file(void *context, const struct pk_os_entry *entry, struct pk_error *err) {
    struct pk_files *files = context;
    struct pk_watched_file file = {.path = pk_arena_copy_str(&files->arena, pk_str_of(entry->path)).ptr,
                                   .status = entry->status,
                                   .is_behind_link = entry->is_behind_link};
    if (!file.path || !pk_vec_push(files, file)) return pk_fail_nomem(err);
    return true;
}

bool pk_files_list(struct pk_files *files, const char *directory, struct pk_error *err) {
    return pk_list_profiles(directory, true, add_file, files, err);
}

static bool has_profile_suffix(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && (strcmp(suffix, ".profraw") == 0 || strcmp(suffix, ".proftext") == 0);
}

/* A file that is forbidden to this user is left for the last merge to report. */
static bool tolerate_errno(const char *path, const char *action, struct pk_error *err) {
    pk_error_from_errno(err, path, action);
    return pk_loss_blames_input(err);
}

static bool probe(struct pk_watched_file *file, bool *may_hide_mappings, struct pk_error *err) {
    static const enum pk_use uses[] = {[PK_OS_WRITERS_UNKNOWN] = PK_USE_UNKNOWN,
                                       [PK_OS_NO_WRITER] = PK_USE_IDLE,
                                       [PK_OS_HAS_WRITER] = PK_USE_LIVE};
    int fd = pk_os_open(file->path, PK_OS_PEEK);
    if (fd < 0) {
        file->use = errno == ENOENT ? PK_USE_GONE : PK_USE_UNKNOWN;
        // EAGAIN means that another process holds a lease on the file, as a file server does.
        return errno == EAGAIN || tolerate_errno(file->path, "open", err);
    }
    struct pk_os_file_use use = pk_os_file_use(fd);
    uint8_t head[PK_INSTR_HEAD_BYTES] = {0};
    bool has_head = pk_os_read_at(fd, head, sizeof head, 0) >= 0;
    pk_os_close(fd);
    file->use = uses[use.writers];
    file->stamps_all_writes = use.stamps_all_writes;
    *may_hide_mappings |= use.hides_mappings;
    if (!has_head) return tolerate_errno(file->path, "read", err);
    enum pk_instr_head kind = pk_instr_judge_head(head);
    file->is_plain_profile =
        kind == PK_INSTR_HEAD_COUNTERS || (kind == PK_INSTR_HEAD_OTHER && has_profile_suffix(file->path));
    return true;
}

static bool add_inode(void *inodes, uint64_t inode) {
    return pk_map_put(inodes, inode, true);
}

bool pk_files_probe(struct pk_watched_file *files, size_t n_files, struct pk_error *err) {
    bool may_hide_mappings = false;
    for (size_t i = 0; i < n_files; i++)
        if (!probe(&files[i], &may_hide_mappings, err)) return false;
    if (!may_hide_mappings) return true;

    // This comes second, as a writer maps the file before it closes it.
    struct pk_map mapped = {0};
    bool is_complete = pk_os_list_written_mappings(add_inode, &mapped);
    for (struct pk_watched_file *file = files; file < files + n_files; file++) {
        if (file->use != PK_USE_GONE && pk_map_get(&mapped, file->status.identity.inode))
            file->use = PK_USE_LIVE;
        if (file->use == PK_USE_IDLE && !is_complete) file->use = PK_USE_UNKNOWN;
    }
    pk_map_deinit(&mapped);
    return true;
}

bool pk_files_keep_idle(struct pk_files *files, struct pk_error *err) {
    if (!pk_files_probe(files->items, files->count, err)) return false;
    size_t n_kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].use == PK_USE_IDLE) files->items[n_kept++] = files->items[i];
    files->count = n_kept;
    return true;
}

bool pk_file_is_quiet(const struct pk_watched_file *file) {
    int64_t age_ms = (pk_os_calendar_ns() - file->status.changed_ns) / PK_NS_PER_MS;
    return file->status.size_bytes > 0 && llabs(age_ms) >= QUIET_MS;
}

void pk_files_deinit(struct pk_files *files) {
    pk_vec_deinit(files);
    pk_arena_deinit(&files->arena);
}
