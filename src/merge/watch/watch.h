/* Merges the instrumentation profiles of a directory while they arrive. The result is that of an ordinary
 * merge of the directory, had nothing been deleted from it. The caller does the waiting:
 *
 *     open;  until it is time to stop { poll; sleep as told }  finish;  close */
#ifndef PK_MERGE_WATCH_WATCH_H
#define PK_MERGE_WATCH_WATCH_H

#include "profkit/instr.h"

/* The folder, at the top of a watched directory, that stands for the files that were removed. */
#define PK_WATCH_STATE_NAME "profkit-watch-state"

struct pk_watch;

struct pk_watch_opts {
    const char *directory; /* it is made if it is missing */
    const char *output;    /* which is no input; "-" is standard output */
    bool remove_inputs;
    const struct pk_instr_merge_opts *merge;
};

/* Borrows all that the options point to. Fails if another watcher's work would clash with this one's. */
struct pk_watch *pk_watch_open(const struct pk_watch_opts *opts, struct pk_error *err);
/* Does the work that is due, and says when to call again. A failure loses nothing, and the next call tries
 * again. */
bool pk_watch_poll(struct pk_watch *watch, int64_t *delay_ms, struct pk_error *err);
/* Merges the rest, and applies the options to the whole. Files that are still live are warned of, and count
 * as left out. Call it once; the caller closes the result. */
pk_instr_profile *pk_watch_finish(struct pk_watch *watch, struct pk_error *err);
void pk_watch_close(struct pk_watch *watch);

/* For any other merge that comes across a state folder, and would miss its counts. */
bool pk_watch_is_state(const char *directory);
bool pk_watch_refuse_state(const char *path, struct pk_error *err);

/* A clock that only moves forward. */
int64_t pk_watch_now_ms(void);

#endif
