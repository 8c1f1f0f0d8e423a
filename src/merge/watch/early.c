/* Merging files that stay. They are their own record, so nothing is written, and a restart reads them again.
 *
 * Counts cannot be taken out of a sum. So once a file changes after it was read, as a pool's files do, the
 * early sum is dropped and the whole directory is merged at the end. That rests on each file's size and
 * time of change, so a file is read early only where even a write through a mapping changes that time. */
#include "base/str.h"
#include "merge/watch/watcher.h"

static const struct pk_early_file *find(const struct pk_early_files *early,
                                        const struct pk_watched_file *file) {
    uint32_t id = pk_interner_find(&early->paths, pk_str_of(file->path));
    return id < early->files.count ? &early->files.items[id] : NULL;
}

bool pk_early_has_added(const struct pk_early_files *early, const struct pk_watched_file *file) {
    const struct pk_early_file *known = find(early, file);
    return known && !known->is_bad;
}

bool pk_early_holds(const struct pk_early_files *early, const struct pk_files *files) {
    size_t n_unchanged = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct pk_watched_file *file = &files->items[i];
        const struct pk_early_file *known = find(early, file);
        n_unchanged += known && pk_is_unchanged(known->status, file->status) && file->use != PK_USE_LIVE;
    }
    return n_unchanged == early->files.count;
}

static bool keep_new_and_finished(const struct pk_early_files *early, struct pk_files *files,
                                  struct pk_error *err) {
    size_t n_new = 0, n_finished = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct pk_watched_file *file = &files->items[i];
        // A time in whole seconds may be all that the file system keeps, and would hide a second write.
        bool has_fine_stamp = file->status.changed_ns % PK_NS_PER_SECOND != 0;
        if (has_fine_stamp && pk_file_is_quiet(file) && !find(early, file)) files->items[n_new++] = *file;
    }
    files->count = n_new;
    if (!pk_files_keep_idle(files, err)) return false;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].is_plain_profile && files->items[i].stamps_all_writes)
            files->items[n_finished++] = files->items[i];
    files->count = n_finished;
    return true;
}

struct batch {
    struct pk_watch *watch;
    size_t first; /* the number of its first file */
};

static void mark_as_bad(void *context, size_t index, const struct pk_error *problem) {
    const struct batch *batch = context;
    struct pk_early_files *early = &batch->watch->early;
    early->files.items[batch->first + index].is_bad = true;
    pk_warn(batch->watch->warner, problem->code, "%s: %s",
            early->paths.strings.items[batch->first + index].ptr, problem->message);
}

static bool add_new_files(struct pk_watch *watch, struct pk_files *files, struct pk_error *err) {
    struct pk_early_files *early = &watch->early;
    if (!keep_new_and_finished(early, files, err)) return false;
    if (files->count == 0) return true;
    struct batch batch = {watch, early->files.count};
    for (size_t i = 0; i < files->count; i++) {
        uint32_t id = pk_intern(&early->paths, pk_str_of(files->items[i].path));
        if (id == PK_NO_ID) return pk_fail_nomem(err);
        if (id != early->files.count)
            return pk_fail(err, PK_ERR_IO, "%s: it was listed twice", files->items[i].path);
        if (!pk_vec_push(&early->files, (struct pk_early_file){.status = files->items[i].status}))
            return pk_fail_nomem(err);
    }
    if (!pk_watch_add(watch, files->items, files->count, mark_as_bad, &batch, err)) return false;
    for (size_t i = batch.first; i < early->files.count; i++) {
        if (early->files.items[i].is_bad) continue;
        watch->state.n_inputs++;
        watch->state.input_bytes += early->files.items[i].status.size_bytes;
    }
    return true;
}

bool pk_early_merge(struct pk_watch *watch, struct pk_error *err) {
    if (watch->early.is_given_up) return true;
    struct pk_files files = {0};
    bool ok = pk_watch_list(watch, &files, err);
    if (ok && pk_early_holds(&watch->early, &files)) {
        ok = add_new_files(watch, &files, err);
        watch->early.is_given_up = !ok;
    } else if (ok) {
        pk_watch_unload(watch);
        watch->early.is_given_up = true;
    }
    pk_files_deinit(&files);
    return ok;
}
