/* What the parts of a watcher share. watch.c starts and ends the job; in between, drain.c does the work if
 * inputs are removed, and early.c if they stay. */
#ifndef PK_MERGE_WATCH_WATCHER_H
#define PK_MERGE_WATCH_WATCHER_H

#include "instr/running_sum.h"
#include "merge/watch/state.h"
#include "merge/watch/watch.h"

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
        struct pk_stamp stamp;
        bool is_bad;
    })
    files;            /* by the path's number */
    bool is_given_up; /* all is read at the end */
};

struct pk_watch {
    struct pk_watch_opts opts;
    struct pk_warner warner;
    struct pk_arena arena;
    int directory_fd; /* holds the lock against other watchers; or -1 */
    struct pk_state state;
    struct pk_backlog backlog;
    int64_t commit_ms; /* what the last one took */
    bool has_warned_of_stuck_file;
    struct pk_early_files early;
};

/* watch.c */
void pk_watch_sleep_ms(int64_t duration_ms);
/* Lists the directory without the output. */
bool pk_watch_list(const struct pk_watch *watch, struct pk_files *files, struct pk_error *err);
/* Whether the file has content, and has gone unchanged for a while. */
bool pk_watch_is_quiet(const struct pk_watched_file *file);
/* Adds files to the sum in memory, with no filter or renaming. `leave_out` hears of the bad ones. */
bool pk_watch_add(struct pk_watch *watch, const struct pk_watched_file *files, size_t n_files,
                  void (*leave_out)(void *context, size_t file, const struct pk_error *problem),
                  void *context, struct pk_error *err);
/* Goes back to what is on disk. */
void pk_watch_unload(struct pk_watch *watch);

/* drain.c. After a failure of these or of pk_early_merge, unload. */
bool pk_drain_take(struct pk_watch *watch, bool waits_for_quiet, struct pk_error *err);
bool pk_drain_is_due(const struct pk_watch *watch);
bool pk_drain_commit(struct pk_watch *watch, struct pk_error *err);

/* early.c */
bool pk_early_merge(struct pk_watch *watch, struct pk_error *err);
/* Whether all that was read is among these probed files, idle and unchanged. */
bool pk_early_holds(const struct pk_early_files *early, const struct pk_files *files);
bool pk_early_has_added(const struct pk_early_files *early, const struct pk_watched_file *file);

#endif
