/* Merges the instrumentation profiles of a directory while they arrive. The result is that of an ordinary
 * merge of the directory, had nothing been deleted from it. The caller does the waiting:
 *
 *     open;  until it is time to stop { poll; sleep as told }  finish;  close */
#ifndef PK_MERGE_WATCH_WATCH_H
#define PK_MERGE_WATCH_WATCH_H

#include "profkit/pipeline.h"

struct pk_watch;

/* Makes the directory if it is missing, and borrows both sets of options. It fails at once if the job could
 * not end well, or if another watcher's work would clash with this one's. */
struct pk_watch *pk_watch_open(const struct pk_merge_opts *opts, const struct pk_instr_merge_opts *read_opts,
                               struct pk_error *err);
/* As pk_merge_poll. */
bool pk_watch_poll(struct pk_watch *watch, int64_t *delay_ms, struct pk_error *err);
/* Merges the rest, and applies `read_opts` to the whole. Call it once; the caller closes the result. */
pk_instr_profile *pk_watch_finish(struct pk_watch *watch, struct pk_error *err);
void pk_watch_close(struct pk_watch *watch);

#endif
