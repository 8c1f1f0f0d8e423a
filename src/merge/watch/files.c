/* Lists a directory that others are changing: whatever vanishes meanwhile is passed over. */
#include "merge/watch/files.h"

#include <errno.h>
#include <fts.h>

#include "base/output.h"
#include "base/str.h"
#include "merge/watch/watch.h"

struct pk_stamp pk_stamp_of(const struct stat *status) {
    return (struct pk_stamp){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                             status->st_ctim.tv_sec * PK_MS_PER_SECOND * PK_NS_PER_MS +
                                 status->st_ctim.tv_nsec};
}

bool pk_stamp_equal(struct pk_stamp a, struct pk_stamp b) {
    return a.device == b.device && a.inode == b.inode && a.size_bytes == b.size_bytes &&
           a.changed_ns == b.changed_ns;
}

bool pk_watch_is_state(const char *directory) {
    struct pk_str name = pk_str_of(directory), parent;
    while (name.len > 0 && name.ptr[name.len - 1] == '/') name.len--;
    pk_str_cut_last(name, '/', &parent, &name);
    return pk_str_equal(name, PK_STR(PK_WATCH_STATE_NAME));
}

bool pk_watch_refuse_state(const char *path, struct pk_error *err) {
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "%s holds the counts of files that --remove-inputs deleted; to get them, run "
                   "'profkit merge --watch DIR -o FILE -- true' on the directory that it is in",
                   path);
}

/* An entry's fts_number says that a link leads to it. */
static bool visit(struct pk_files *files, FTS *walk, FTSENT *entry, struct pk_error *err) {
    if (entry->fts_level > FTS_ROOTLEVEL) entry->fts_number |= entry->fts_parent->fts_number;
    switch (entry->fts_info) {
    case FTS_SL:
        entry->fts_number = true;
        fts_set(walk, entry, FTS_FOLLOW);
        return true;
    case FTS_D:
        if (entry->fts_level == FTS_ROOTLEVEL || !pk_watch_is_state(entry->fts_name)) return true;
        fts_set(walk, entry, FTS_SKIP);
        return entry->fts_level == 1 || pk_watch_refuse_state(entry->fts_path, err);
    case FTS_DC: return pk_fail(err, PK_ERR_LIMIT, "%s: a link leads back to its parent", entry->fts_path);
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        errno = entry->fts_errno;
        return errno == ENOENT || pk_fail_errno(err, entry->fts_path, "list");
    case FTS_F: break;
    default: return true;
    }
    if (pk_output_is_temporary_name(entry->fts_name)) return true;
    struct pk_watched_file file = {.path = pk_arena_copy_str(&files->arena, pk_str_of(entry->fts_path)).ptr,
                                   .stamp = pk_stamp_of(entry->fts_statp),
                                   .is_behind_link = entry->fts_number};
    return (file.path && pk_vec_push(files, file)) || pk_fail_nomem(err);
}

static int compare_names(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

bool pk_files_list(struct pk_files *files, const char *directory, struct pk_error *err) {
    FTS *walk = fts_open((char *[]){(char *)directory, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
                         compare_names);
    if (!walk) return pk_fail_errno(err, directory, "list");
    bool ok = true;
    for (FTSENT *entry; ok && (errno = 0, entry = fts_read(walk));) ok = visit(files, walk, entry, err);
    ok = ok && (errno == 0 || pk_fail_errno(err, directory, "list"));
    fts_close(walk);
    return ok;
}

void pk_files_keep_idle(struct pk_files *files) {
    pk_files_probe(files->items, files->count);
    size_t n_kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].use == PK_USE_IDLE) files->items[n_kept++] = files->items[i];
    files->count = n_kept;
}

void pk_files_deinit(struct pk_files *files) {
    pk_vec_deinit(files);
    pk_arena_deinit(&files->arena);
}
