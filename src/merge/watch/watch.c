/* The start and the end of a watched merge.
 *
 * Work done early is only a head start. The last step is an ordinary merge, on top of the running sum, of all
 * that is not in it: new, empty and foreign files, and the bad ones once more. So nothing about bad files is
 * stored, and the flags of the last run decide filters, names and what loss is tolerated. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/filter.h"
#include "base/str.h"
#include "merge/watch/watcher.h"

enum {
    QUIET_MS = 100, // LLVM's runtime closes and reopens a file between the modules of one process
    DRAIN_POLL_MS = 100,
    EARLY_POLL_MS = 500,
    RETRY_MS = 1000,
    REST_PER_WORK = 10,      // so that looking through many files takes little of a processor
    LOCK_PATIENCE_MS = 2000, // a watcher that was just killed takes a moment to go
    LOCK_RETRY_MS = 20,
};

static int64_t read_clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * PK_MS_PER_SECOND + now.tv_nsec / PK_NS_PER_MS;
}

int64_t pk_watch_now_ms(void) {
    return read_clock_ms(CLOCK_MONOTONIC);
}

void pk_watch_sleep_ms(int64_t duration_ms) {
    struct timespec left = {duration_ms / PK_MS_PER_SECOND, duration_ms % PK_MS_PER_SECOND * PK_NS_PER_MS};
    while (duration_ms > 0 && nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

bool pk_watch_is_quiet(const struct pk_watched_file *file) {
    int64_t age_ms = read_clock_ms(CLOCK_REALTIME) - file->stamp.changed_ns / PK_NS_PER_MS;
    return file->stamp.size_bytes > 0 && llabs(age_ms) >= QUIET_MS;
}

bool pk_watch_list(const struct pk_watch *watch, struct pk_files *files, struct pk_error *err) {
    struct stat output;
    const char *path = watch->opts.output;
    if (!pk_files_list(files, watch->opts.directory, err)) return false;
    if ((strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, &output) : stat(path, &output)) != 0) return true;
    size_t n_kept = 0;
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].stamp.inode != output.st_ino || files->items[i].stamp.device != output.st_dev)
            files->items[n_kept++] = files->items[i];
    files->count = n_kept;
    return true;
}

/* The result takes the place of the state's sum. */
static pk_instr_profile *merge_files(struct pk_state *state, struct pk_instalment earlier,
                                     const struct pk_watched_file *files, size_t n_files,
                                     const struct pk_instr_merge_opts *opts, struct pk_error *err) {
    struct pk_merge_input *inputs = calloc(n_files + 1, sizeof *inputs);
    if (!inputs) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    inputs[0].path = earlier.sum_name = state->paths.sum;
    for (size_t i = 0; i < n_files; i++) inputs[i].path = files[i].path;
    earlier.sum = state->sum;
    state->sum = NULL;
    pk_instr_profile *result = pk_instr_merge_more(&earlier, inputs, n_files, opts, err);
    free(inputs);
    return result;
}

bool pk_watch_add(struct pk_watch *watch, const struct pk_watched_file *files, size_t n_files,
                  void (*leave_out)(void *context, size_t file, const struct pk_error *problem),
                  void *context, struct pk_error *err) {
    const struct pk_instr_merge_opts *given = watch->opts.merge;
    struct pk_instr_merge_opts opts = {.size = sizeof opts,
                                       .n_threads = given->n_threads,
                                       .failure_mode = given->failure_mode,
                                       .warn = given->warn,
                                       .warn_context = given->warn_context,
                                       .max_traces = given->max_traces,
                                       .max_trace_length = given->max_trace_length,
                                       .correlator = given->correlator,
                                       .intermediate = true};
    struct pk_instalment earlier = {.leave_out = leave_out, .context = context};
    watch->state.sum = merge_files(&watch->state, earlier, files, n_files, &opts, err);
    return watch->state.sum != NULL;
}

void pk_watch_unload(struct pk_watch *watch) {
    pk_state_unload(&watch->state);
    pk_interner_deinit(&watch->early.paths);
    pk_vec_deinit(&watch->early.files);
    watch->early = (struct pk_early_files){.is_given_up = watch->early.is_given_up};
}

/* A failure that matters shows when the directory is opened. */
static void make_directories(const char *path) {
    char *copy = strdup(path);
    for (char *slash = copy; slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0777);
    }
    free(copy);
    mkdir(path, 0777);
}

/* Watchers that only read can share a directory. */
static bool lock_directory(struct pk_watch *watch, struct pk_error *err) {
    const char *path = watch->opts.directory;
    make_directories(path);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return pk_fail_errno(err, path, "watch");
    int operation = (watch->opts.remove_inputs ? LOCK_EX : LOCK_SH) | LOCK_NB;
    for (int waited_ms = 0; flock(fd, operation) != 0; waited_ms += LOCK_RETRY_MS) {
        if (errno == EWOULDBLOCK && waited_ms < LOCK_PATIENCE_MS) {
            pk_watch_sleep_ms(LOCK_RETRY_MS);
            continue;
        }
        if (errno == EWOULDBLOCK)
            pk_error_set(err, PK_ERR_IO, "%s: another profkit is watching it; stop that one first", path);
        else
            pk_error_from_errno(err, path, "lock");
        close(fd);
        return false;
    }
    watch->directory_fd = fd;
    return true;
}

static bool is_replaced(const char *path, int fd) {
    struct stat named, held;
    if (fd < 0 || fstat(fd, &held) != 0) return false;
    return stat(path, &named) == 0 ? named.st_dev != held.st_dev || named.st_ino != held.st_ino
                                   : errno == ENOENT;
}

/* Brings the lock and the state up to date. A build that cleans up may delete either folder at any time. */
static bool attach(struct pk_watch *watch, struct pk_error *err) {
    struct pk_state *state = &watch->state;
    if (is_replaced(state->paths.folder, state->folder_fd)) {
        pk_warn(watch->warner, PK_ERR_LOSS, "%s was deleted, and the counts so far with it; starting afresh",
                state->paths.folder);
        pk_watch_unload(watch);
    }
    if (is_replaced(watch->opts.directory, watch->directory_fd)) {
        close(watch->directory_fd);
        watch->directory_fd = -1;
        pk_watch_unload(watch);
    }
    if (watch->directory_fd < 0 && !lock_directory(watch, err)) return false;
    if (state->is_loaded) return true;
    if (!pk_state_load(state, err)) return false;
    // Whatever was taken before is overdue, but may have been taken a moment ago.
    watch->backlog =
        (struct pk_backlog){.has_files = state->folder_fd >= 0, .last_taken_ms = pk_watch_now_ms()};
    return true;
}

/* Finds out now what would otherwise fail only after a long job. */
static bool check_job(struct pk_watch *watch, struct pk_error *err) {
    const struct pk_instr_merge_opts *opts = watch->opts.merge;
    struct pk_filter filter;
    struct pk_files files = {0};
    bool ok = pk_filter_init(&filter, opts->keep_functions, opts->drop_functions, err) &&
              pk_filter_finish(&filter, err) && attach(watch, err) && pk_watch_list(watch, &files, err);
    pk_files_deinit(&files);
    return ok;
}

struct pk_watch *pk_watch_open(const struct pk_watch_opts *opts, struct pk_error *err) {
    struct pk_watch *watch = malloc(sizeof *watch);
    if (!watch) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    *watch = (struct pk_watch){
        .opts = *opts, .warner = {opts->merge->warn, opts->merge->warn_context}, .directory_fd = -1};
    if (!(pk_state_init(&watch->state, opts->directory, opts->merge, &watch->arena) || pk_fail_nomem(err)) ||
        !check_job(watch, err)) {
        pk_watch_close(watch);
        return NULL;
    }
    if (watch->state.n_inputs)
        pk_warn(watch->warner, PK_ERR_AMBIGUOUS,
                "going on from %s files that were merged and removed earlier; to start afresh, delete %s",
                pk_grouped(watch->state.n_inputs).text, watch->state.paths.folder);
    return watch;
}

bool pk_watch_poll(struct pk_watch *watch, int64_t *delay_ms, struct pk_error *err) {
    bool removes = watch->opts.remove_inputs;
    int64_t start_ms = pk_watch_now_ms();
    bool ok = attach(watch, err);
    if (ok && removes && pk_drain_is_due(watch)) {
        ok = pk_drain_commit(watch, err);
        if (ok) start_ms = pk_watch_now_ms(); // resting after that would only let the disk fill
    }
    ok = ok && (removes ? pk_drain_take(watch, true, err) : pk_early_merge(watch, err));
    if (!ok) pk_watch_unload(watch);
    int64_t least_ms = !ok ? RETRY_MS : removes ? DRAIN_POLL_MS : EARLY_POLL_MS;
    bool is_behind = ok && removes && pk_drain_is_due(watch);
    int64_t rest_ms = is_behind ? 0 : REST_PER_WORK * (pk_watch_now_ms() - start_ms);
    *delay_ms = PK_MAX(least_ms, rest_ms);
    return ok;
}

/* The result does not depend on this: what cannot be committed is merged from where it lies. */
static bool drain_the_rest(struct pk_watch *watch, struct pk_error *err) {
    struct pk_error problem;
    bool is_drained = pk_drain_take(watch, false, &problem) && pk_drain_commit(watch, &problem);
    if (watch->state.folder_fd >= 0) pk_state_release_spare(&watch->state);
    if (is_drained) return true;
    pk_warn(watch->warner, problem.code, "%s; nothing is lost, but some files are not removed",
            problem.message);
    pk_watch_unload(watch);
    return attach(watch, err);
}

static bool list_the_rest(struct pk_watch *watch, struct pk_files *files, struct pk_error *err) {
    if (!pk_watch_list(watch, files, err) || !pk_state_list_waiting(&watch->state, files, err) ||
        !pk_files_list(files, watch->state.paths.bad, err))
        return false;
    pk_files_probe(files->items, files->count);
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
            live->left_out_bytes += file->stamp.size_bytes;
        } else if (file->use != PK_USE_GONE && !pk_early_has_added(&watch->early, file)) {
            files->items[n_kept++] = *file;
        }
    }
    files->count = n_kept;
}

static pk_instr_profile *merge_the_rest(struct pk_watch *watch, struct pk_files *files,
                                        struct pk_error *err) {
    struct pk_state *state = &watch->state;
    struct pk_merge_loss live = {0}, *loss = watch->opts.merge->loss;
    set_live_files_apart(watch, files, &live);
    if (files->count == 0 && state->n_inputs == 0) {
        pk_error_set(err, PK_ERR_ARGUMENT, "no input files: %s",
                     live.n_left_out ? "all are still being written"
                                     : "none arrived; does LLVM_PROFILE_FILE lead to the watched directory?");
        return NULL;
    }
    struct pk_instalment earlier = {.loss = {.n_inputs = state->n_inputs, .input_bytes = state->input_bytes}};
    pk_instr_profile *result =
        merge_files(state, earlier, files->items, files->count, watch->opts.merge, err);
    if (loss) {
        loss->n_inputs += live.n_left_out;
        loss->n_left_out += live.n_left_out;
        loss->input_bytes += live.left_out_bytes;
        loss->left_out_bytes += live.left_out_bytes;
    }
    return result;
}

pk_instr_profile *pk_watch_finish(struct pk_watch *watch, struct pk_error *err) {
    struct pk_files files = {0};
    bool ok = attach(watch, err) && (!watch->opts.remove_inputs || drain_the_rest(watch, err)) &&
              list_the_rest(watch, &files, err);
    pk_instr_profile *result = ok ? merge_the_rest(watch, &files, err) : NULL;
    pk_files_deinit(&files);
    return result;
}

void pk_watch_close(struct pk_watch *watch) {
    if (!watch) return;
    pk_watch_unload(watch);
    if (watch->directory_fd >= 0) close(watch->directory_fd);
    pk_arena_deinit(&watch->arena);
    free(watch);
}
