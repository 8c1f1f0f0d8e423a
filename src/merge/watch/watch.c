/* The start and the end of a watched merge.
 *
 * Work done early is only a head start. The last step is an ordinary merge, on top of the running sum, of all
 * that is not in it: new, empty and foreign files, and the bad ones once more. So nothing about bad files is
 * stored, and the options of the last run decide filters, names and what loss is tolerated. */
#include "merge/watch/watch.h"

#include <errno.h>

#include "base/filter.h"
#include "base/num.h"
#include "base/output.h"
#include "merge/watch/watcher.h"
#include "os/lock.h"

enum {
    DRAIN_POLL_MS = 100,
    EARLY_POLL_MS = 500,
    RETRY_MS = 1000,
    REST_PER_WORK = 10,      // so that looking through many files takes little of a processor
    LOCK_PATIENCE_MS = 2000, // a watcher that was just killed takes a moment to go
    LOCK_RETRY_MS = 20,
};

/* Watchers that only read can share a directory. */
static bool wait_for_lock(const struct pk_merge_opts *opts, int fd, struct pk_error *err) {
    for (int waited_ms = 0; !pk_os_try_lock_directory(fd, opts->remove_inputs); waited_ms += LOCK_RETRY_MS) {
        if (errno != EWOULDBLOCK) return pk_fail_errno(err, opts->watch, "lock");
        if (waited_ms >= LOCK_PATIENCE_MS)
            return pk_fail(err, PK_ERR_IO, "%s: another profkit is watching it; stop that one first",
                           opts->watch);
        pk_os_sleep_ms(LOCK_RETRY_MS);
    }
    return true;
}

static bool lock_directory(struct pk_watch *watch, struct pk_error *err) {
    const char *path = watch->opts->watch;
    int fd = pk_os_make_directories(path) ? pk_os_open(path, PK_OS_HOLD_DIRECTORY) : -1;
    if (fd < 0) return pk_fail_errno(err, path, "watch");
    if (!wait_for_lock(watch->opts, fd, err)) {
        pk_os_close(fd);
        return false;
    }
    watch->directory_fd = fd;
    return true;
}

/* Whether the path no longer leads to the open directory. */
static bool is_replaced(const char *path, int fd) {
    struct pk_os_status named, held;
    if (fd < 0 || !pk_os_status_of(fd, &held)) return false;
    if (!pk_os_status(path, &named)) return errno == ENOENT;
    return !pk_os_same_file(named.identity, held.identity);
}

/* Brings the lock and the state up to date. A build that cleans up may delete either folder at any time. */
static bool attach(struct pk_watch *watch, struct pk_error *err) {
    struct pk_state *state = &watch->state;
    if (is_replaced(state->paths.folder, state->folder_fd)) {
        pk_warn(watch->warner, PK_ERR_LOSS, "%s was deleted, and the counts so far with it; starting afresh",
                state->paths.folder);
        pk_watch_unload(watch);
    }
    if (is_replaced(watch->opts->watch, watch->directory_fd)) {
        pk_os_close(watch->directory_fd);
        watch->directory_fd = -1;
        pk_watch_unload(watch);
    }
    if (watch->directory_fd < 0 && !lock_directory(watch, err)) return false;
    if (state->is_loaded) return true;
    if (!pk_state_load(state, err)) return false;
    // Whatever was taken before is overdue, but may have been taken a moment ago.
    watch->backlog = (struct pk_backlog){.has_files = state->folder_fd >= 0, .last_taken_ms = pk_os_now_ms()};
    return true;
}

static bool check_writable(const char *path, struct pk_error *err) {
    enum pk_os_kind kind = pk_output_status(path).kind;
    if (!path || kind == PK_OS_PIPE || kind == PK_OS_DEVICE) return true; // opening a pipe would use it up
    struct pk_output output;
    if (!pk_output_open(&output, path, err)) return false;
    pk_output_discard(&output);
    return true;
}

/* Call it once the directory exists. */
static bool check_places(const struct pk_merge_opts *opts, struct pk_error *err) {
    if (opts->output && strstr(opts->output, PK_WATCH_STATE_NAME "/"))
        return pk_fail(err, PK_ERR_ARGUMENT, "the output cannot be in " PK_WATCH_STATE_NAME);
    for (size_t i = 0; opts->remove_inputs && i < opts->n_baselines; i++)
        if (pk_lies_in(opts->baselines[i].path, opts->watch))
            return pk_fail(err, PK_ERR_ARGUMENT,
                           "%s: it would be removed before it is subtracted; move it out of %s",
                           opts->baselines[i].path, opts->watch);
    if (pk_lies_in(opts->loss_report, opts->watch))
        return pk_fail(err, PK_ERR_ARGUMENT,
                       "%s: a later run would take it for an input; write it outside %s", opts->loss_report,
                       opts->watch);
    return check_writable(opts->output, err) && check_writable(opts->loss_report, err);
}

/* Also finds out now what would otherwise fail only at the end of a long job. */
static bool start(struct pk_watch *watch, struct pk_error *err) {
    const struct pk_merge_opts *opts = watch->opts;
    struct pk_filter filter;
    if (!pk_filter_init(&filter, opts->keep_functions, opts->drop_functions, err)) return false;
    if (!pk_filter_finish(&filter, err)) return false;
    if (!pk_state_init(&watch->state, opts->watch, watch->read_opts, &watch->arena))
        return pk_fail_nomem(err);
    if (!attach(watch, err)) return false;
    if (!check_places(opts, err)) return false;
    struct pk_files files = {0};
    bool can_list = pk_watch_list(watch, &files, err);
    pk_files_deinit(&files);
    return can_list;
}

struct pk_watch *pk_watch_open(const struct pk_merge_opts *opts, const struct pk_instr_merge_opts *read_opts,
                               struct pk_error *err) {
    struct pk_watch *watch = malloc(sizeof *watch);
    if (!watch) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    *watch = (struct pk_watch){.opts = opts,
                               .read_opts = read_opts,
                               .warner = {opts->warn, opts->warn_context},
                               .directory_fd = -1,
                               .state.folder_fd = -1};
    if (!start(watch, err)) {
        pk_watch_close(watch);
        return NULL;
    }
    if (watch->state.n_inputs)
        pk_warn(watch->warner, PK_ERR_AMBIGUOUS,
                "going on from %s files that were merged and removed earlier; to start afresh, delete %s",
                pk_grouped(watch->state.n_inputs).text, watch->state.paths.folder);
    return watch;
}

/* Does one round of work. The pause after it grows with the time since `*start_ms`. */
static bool work(struct pk_watch *watch, int64_t *start_ms, struct pk_error *err) {
    if (!attach(watch, err)) return false;
    if (!watch->opts->remove_inputs) return pk_early_merge(watch, err);
    if (pk_drain_is_due(watch)) {
        if (!pk_drain_commit(watch, err)) return false;
        *start_ms = pk_os_now_ms(); // resting after a commit would only let the disk fill
    }
    return pk_drain_take(watch, true, err);
}

bool pk_watch_poll(struct pk_watch *watch, int64_t *delay_ms, struct pk_error *err) {
    int64_t start_ms = pk_os_now_ms();
    bool ok = work(watch, &start_ms, err);
    int64_t rest_ms = REST_PER_WORK * (pk_os_now_ms() - start_ms);
    if (!ok) {
        pk_watch_unload(watch);
        *delay_ms = PK_MAX(RETRY_MS, rest_ms);
    } else if (!watch->opts->remove_inputs) {
        *delay_ms = PK_MAX(EARLY_POLL_MS, rest_ms);
    } else {
        *delay_ms = pk_drain_is_due(watch) ? DRAIN_POLL_MS : PK_MAX(DRAIN_POLL_MS, rest_ms);
    }
    return ok;
}

/* The result does not depend on this: what cannot be committed is merged from where it lies. */
static bool drain_the_rest(struct pk_watch *watch, struct pk_error *err) {
    struct pk_error problem;
    bool is_drained = pk_drain_take(watch, false, &problem) && pk_drain_commit(watch, &problem);
    if (watch->state.folder_fd >= 0) pk_state_release_spare(&watch->state);
    if (is_drained) return true;
    if (problem.code == PK_ERR_CANCELLED) {
        *err = problem;
        return false;
    }
    pk_warn(watch->warner, problem.code, "%s; nothing is lost, but some files are not removed",
            problem.message);
    pk_watch_unload(watch);
    return attach(watch, err);
}

static bool list_the_rest(struct pk_watch *watch, struct pk_files *files, struct pk_error *err) {
    if (!pk_watch_list(watch, files, err)) return false;
    if (!pk_state_list_waiting(&watch->state, files, err)) return false;
    if (!pk_files_list(files, watch->state.paths.bad, err)) return false;
    if (!pk_files_probe(files->items, files->count, err)) return false;
    if (pk_early_holds(&watch->early, files)) return true;
    pk_watch_unload(watch);
    return attach(watch, err);
}

/* Leaves the files that are still to be merged, and counts the live ones. */
static void set_live_files_apart(struct pk_watch *watch, struct pk_files *files, struct pk_merge_loss *live) {
    size_t n_kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct pk_watched_file *file = &files->items[i];
        if (file->use == PK_USE_LIVE) {
            pk_warn(watch->warner, PK_ERR_LOSS, "%s: left out, as a running process is still writing it",
                    file->path);
            live->n_left_out++;
            live->left_out_bytes += file->status.size_bytes;
        } else if (file->use != PK_USE_GONE && !pk_early_has_added(&watch->early, file)) {
            files->items[n_kept++] = *file;
        }
    }
    files->count = n_kept;
}

static pk_instr_profile *merge_the_rest(struct pk_watch *watch, struct pk_files *files,
                                        struct pk_error *err) {
    struct pk_state *state = &watch->state;
    struct pk_merge_loss live = {0}, *loss = watch->read_opts->loss;
    set_live_files_apart(watch, files, &live);
    if (files->count == 0 && state->n_inputs == 0) {
        pk_error_set(err, PK_ERR_ARGUMENT, "no input files: %s",
                     live.n_left_out ? "all are still being written"
                                     : "none arrived; does LLVM_PROFILE_FILE lead to the watched directory?");
        return NULL;
    }
    struct pk_instalment earlier = {.loss = {.n_inputs = state->n_inputs, .input_bytes = state->input_bytes}};
    pk_instr_profile *result =
        pk_watch_merge(state, earlier, files->items, files->count, watch->read_opts, err);
    loss->n_inputs += live.n_left_out;
    loss->n_left_out += live.n_left_out;
    loss->input_bytes += live.left_out_bytes;
    loss->left_out_bytes += live.left_out_bytes;
    return result;
}

pk_instr_profile *pk_watch_finish(struct pk_watch *watch, struct pk_error *err) {
    if (!attach(watch, err)) return NULL;
    if (watch->opts->remove_inputs && !drain_the_rest(watch, err)) return NULL;
    struct pk_files files = {0};
    pk_instr_profile *result = list_the_rest(watch, &files, err) ? merge_the_rest(watch, &files, err) : NULL;
    pk_files_deinit(&files);
    return result;
}

void pk_watch_close(struct pk_watch *watch) {
    if (!watch) return;
    pk_watch_unload(watch);
    pk_os_close(watch->directory_fd);
    pk_arena_deinit(&watch->arena);
    free(watch);
}
