/* A watcher's running sum, and what its two ways of working share. watch.c starts and ends the job. In
 * between, drain.c does the work if inputs are removed, and early.c if they stay. */
#ifndef PK_MERGE_WATCH_WATCHER_H
#define PK_MERGE_WATCH_WATCHER_H

#include "instr/running_sum.h"
#include "merge/watch/state.h"
#include "os/clock.h"
#include "profkit/pipeline.h"

/* The files that were taken since the last commit. */
struct pk_backlog {
    bool has_files;
    uint64_t size_bytes;
    int64_t first_taken_ms, last_taken_ms;
};

/* The files that are in the sum in memory, and stay in the directory. */
struct pk_early_files {
    struct pk_interner paths;
    PK_VEC(struct pk_early_file {
        struct pk_os_status status;
        bool is_bad;
    })
    files;            /* by the path's number */
    bool is_given_up; /* all is read at the end */
};

struct pk_watch {
    const struct pk_merge_opts *opts;
    const struct pk_instr_merge_opts *read_opts;
    struct pk_warner warner;
    struct pk_arena arena;
    int directory_fd; /* holds the lock against other watchers; or -1 */
    struct pk_state state;
    struct pk_backlog backlog;
    int64_t commit_ms; /* how long the last commit took */
    bool has_warned_of_stuck_file;
    struct pk_early_files early;
};

/* Lists the watched directory, but for the output. */
bool pk_watch_list(const struct pk_watch *watch, struct pk_files *files, struct pk_error *err);
/* Merges files on top of the state's sum, which it takes away from the state. */
pk_instr_profile *pk_watch_merge(struct pk_state *state, struct pk_instalment earlier,
                                 const struct pk_watched_file *files, size_t n_files,
                                 const struct pk_instr_merge_opts *opts, struct pk_error *err);
/* Adds files to the sum in memory, with no filter or renaming. `leave_out` hears of the bad ones. */
bool pk_watch_add(struct pk_watch *watch, const struct pk_watched_file *files, size_t n_files,
                  void (*leave_out)(void *context, size_t file, const struct pk_error *problem),
                  void *context, struct pk_error *err);
/* Forgets all that is not on disk. Call it after any failure of drain.c or early.c. */
void pk_watch_unload(struct pk_watch *watch);

/* drain.c: moves finished files into the state, and later merges and deletes them. */
bool pk_drain_take(struct pk_watch *watch, bool waits_for_quiet, struct pk_error *err);
bool pk_drain_is_due(const struct pk_watch *watch);
bool pk_drain_commit(struct pk_watch *watch, struct pk_error *err);

/* early.c: adds the new, finished files to the sum in memory. */
bool pk_early_merge(struct pk_watch *watch, struct pk_error *err);
/* Whether every file that was read early is among these probed files, idle and unchanged. */
bool pk_early_holds(const struct pk_early_files *early, const struct pk_files *files);
bool pk_early_has_added(const struct pk_early_files *early, const struct pk_watched_file *file);

#endif
