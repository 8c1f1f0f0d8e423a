/* Merging and deleting, each file exactly once.
 *
 * An idle file is first renamed into the state, where no runtime will find it: whoever comes later starts a
 * new file under the old name. A process may have opened it just before, so it is merged only once it is idle
 * under its new name too. It is checked a last time after the merge, for a process that the kernel held up
 * between finding the name and opening the file. Then the sum is committed, and the file deleted. */
#include <errno.h>

#include "base/num.h"
#include "base/str.h"
#include "merge/watch/watcher.h"

enum {
    SETTLE_MS = 100, // between taking a file and trusting that nobody is about to open it
    /* A commit rewrites the whole sum, so it waits until it frees much more than that, or until it has been
     * put off for much longer than it takes. */
    MIN_BATCH_BYTES = 32 << 20,
    BATCH_BYTES_PER_STORED_BYTE = 8,
    MIN_WAIT_MS = 1000,
    WAIT_PER_COMMIT_TIME = 50,
    MAX_BATCHES_AT_ONCE = 16, // a long backlog frees its room step by step
};

static void warn_of_stuck_file(struct pk_watch *watch, const struct pk_watched_file *file, const char *why) {
    if (!watch->has_warned_of_stuck_file)
        pk_warn(watch->warner, PK_ERR_IO, "%s: %s; such files are merged at the end, and not removed",
                file->path, why);
    watch->has_warned_of_stuck_file = true;
}

static void take(struct pk_watch *watch, const struct pk_watched_file *file) {
    if (!pk_state_take(&watch->state, file)) {
        struct pk_error problem;
        if (errno == ENOENT) return;
        pk_error_from_errno(&problem, NULL, "move it");
        warn_of_stuck_file(watch, file, problem.message);
        return;
    }
    struct pk_backlog *backlog = &watch->backlog;
    backlog->last_taken_ms = pk_os_now_ms();
    if (!backlog->has_files) backlog->first_taken_ms = backlog->last_taken_ms;
    backlog->has_files = true;
    backlog->size_bytes += file->status.size_bytes;
}

static bool take_finished(struct pk_watch *watch, struct pk_files *files, bool waits_for_quiet,
                          struct pk_error *err) {
    size_t n_ready = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct pk_watched_file *file = &files->items[i];
        if (waits_for_quiet ? pk_file_is_quiet(file) : file->status.size_bytes > 0)
            files->items[n_ready++] = *file;
    }
    if (!pk_files_probe(files->items, n_ready, err)) return false;
    bool has_folders = false;
    for (size_t i = 0; i < n_ready; i++) {
        const struct pk_watched_file *file = &files->items[i];
        if (!file->is_plain_profile) continue;
        if (file->is_behind_link) {
            warn_of_stuck_file(watch, file, "a symbolic link leads to it");
        } else if (file->use == PK_USE_UNKNOWN) {
            warn_of_stuck_file(watch, file,
                               "cannot tell whether it is in use, as it is another user's or its file "
                               "system is not known to be local");
        } else if (file->use == PK_USE_IDLE) {
            if (!has_folders && !pk_state_create(&watch->state, err)) return false;
            has_folders = true;
            take(watch, file);
        }
    }
    return true;
}

bool pk_drain_take(struct pk_watch *watch, bool waits_for_quiet, struct pk_error *err) {
    struct pk_files files = {0};
    bool ok = pk_watch_list(watch, &files, err) && take_finished(watch, &files, waits_for_quiet, err);
    pk_files_deinit(&files);
    return ok;
}

static uint64_t batch_bytes(const struct pk_watch *watch) {
    return PK_MAX(MIN_BATCH_BYTES, BATCH_BYTES_PER_STORED_BYTE * watch->state.stored_bytes);
}

bool pk_drain_is_due(const struct pk_watch *watch) {
    const struct pk_backlog *backlog = &watch->backlog;
    int64_t longest_wait_ms = PK_MAX(MIN_WAIT_MS, WAIT_PER_COMMIT_TIME * watch->commit_ms);
    return backlog->has_files && (backlog->size_bytes >= batch_bytes(watch) ||
                                  pk_os_now_ms() - backlog->first_taken_ms >= longest_wait_ms);
}

struct batch {
    struct pk_watch *watch;
    struct pk_watched_file *files; /* a bad one's path becomes NULL */
    size_t n_files;
};

static void set_aside(void *context, size_t index, const struct pk_error *problem) {
    struct batch *batch = context;
    const struct pk_state *state = &batch->watch->state;
    struct pk_watched_file *file = &batch->files[index];
    const char *folder = pk_state_set_aside(state, file) ? state->paths.bad : state->paths.taken;
    pk_warn(batch->watch->warner, problem->code, "set aside as %s/%s: %s", folder, pk_base_name(file),
            problem->message);
    file->path = NULL;
}

/* Enters the files that were added in the state's account, if they are still what was read. */
static bool list_as_summed(struct batch *batch, struct pk_error *err) {
    struct pk_state *state = &batch->watch->state;
    size_t n_added = 0;
    for (size_t i = 0; i < batch->n_files; i++)
        if (batch->files[i].path) batch->files[n_added++] = batch->files[i];
    if (!pk_files_probe(batch->files, n_added, err)) return false;
    for (const struct pk_watched_file *file = batch->files; file < batch->files + n_added; file++) {
        struct pk_os_status now;
        if (file->use != PK_USE_IDLE || !pk_os_status(file->path, &now) ||
            !pk_is_unchanged(file->status, now))
            return pk_fail(err, PK_ERR_IO, "%s: it changed while it was merged", file->path);
        if (pk_intern(&state->summed, pk_str_of(pk_base_name(file))) == PK_NO_ID) return pk_fail_nomem(err);
        // A process that emptied the file just as it was taken writes its counts to a new one.
        state->n_inputs += file->status.size_bytes > 0;
        state->input_bytes += file->status.size_bytes;
    }
    return true;
}

static bool commit_batch(struct batch *batch, struct pk_error *err) {
    struct pk_watch *watch = batch->watch;
    if (!pk_watch_add(watch, batch->files, batch->n_files, set_aside, batch, err)) return false;
    if (!list_as_summed(batch, err)) return false;
    if (watch->state.summed.strings.count == 0) return true;
    // Before the first commit, the state's own name may not be on disk.
    if (watch->state.stored_bytes == 0 && !pk_os_sync(watch->directory_fd))
        return pk_fail_errno(err, watch->opts->watch, "write");
    int64_t start_ms = pk_os_now_ms();
    bool ok = pk_state_commit(&watch->state, err);
    watch->commit_ms = pk_os_now_ms() - start_ms;
    return ok && pk_state_sweep(&watch->state, err);
}

/* Files that are not idle yet stay in the backlog. */
static bool commit_files(struct pk_watch *watch, struct pk_files *files, struct pk_error *err) {
    size_t n_waiting = files->count;
    if (!pk_files_keep_idle(files, err)) return false;
    watch->backlog =
        (struct pk_backlog){.has_files = files->count < n_waiting, .first_taken_ms = pk_os_now_ms()};
    for (size_t next = 0; next < files->count;) {
        struct batch batch = {.watch = watch, .files = files->items + next};
        uint64_t limit_bytes = MAX_BATCHES_AT_ONCE * batch_bytes(watch);
        for (uint64_t size = 0; size < limit_bytes && next < files->count; batch.n_files++)
            size += files->items[next++].status.size_bytes;
        if (!commit_batch(&batch, err)) return false;
    }
    return true;
}

bool pk_drain_commit(struct pk_watch *watch, struct pk_error *err) {
    if (!watch->backlog.has_files) return true;
    pk_os_sleep_ms(watch->backlog.last_taken_ms + SETTLE_MS - pk_os_now_ms());
    if (!pk_state_create(&watch->state, err)) return false;
    if (!pk_state_sweep(&watch->state, err)) return false;
    struct pk_files files = {0};
    bool ok = pk_state_list_waiting(&watch->state, &files, err) && commit_files(watch, &files, err);
    pk_files_deinit(&files);
    return ok;
}
