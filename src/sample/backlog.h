/* Entries that wait to go into long lists. Inserting into a sorted array moves half of it, so adding many
 * small functions to one would take quadratic time. With a backlog, their new entries are kept aside, where
 * later additions find them, and go in all at once.
 *
 * Until pk_sample_backlog_finish, a function that was added to may only be added to again, with the same
 * backlog: its lists are not complete. A zeroed struct is empty. */
#ifndef PK_SAMPLE_BACKLOG_H
#define PK_SAMPLE_BACKLOG_H

#include "sample/model.h"

struct pk_sample_waiting {
    struct pk_sample_entries *list;
    struct pk_sample_entry entry;
};

struct pk_sample_backlog {
    PK_VEC(struct pk_sample_waiting) waiting;
    struct pk_map places; /* in `waiting`, plus one, by a hash of list, site and name */
};

/* NULL if absent. Valid until the next entry is put. */
struct pk_sample_entry *pk_sample_backlog_find(const struct pk_sample_backlog *backlog,
                                               const struct pk_sample_entries *list,
                                               const struct pk_sample_entry *like);
/* The entry must be neither in the list nor waiting for it. False when memory is out, here and below. */
bool pk_sample_backlog_put(struct pk_sample_backlog *backlog, struct pk_sample_entries *list,
                           struct pk_sample_entry entry);
/* Completes the lists and releases the backlog. Call it after a failure too. */
bool pk_sample_backlog_finish(struct pk_sample_backlog *backlog, struct pk_arena *arena);

/* The same where the lists are a profile's. */
static inline bool pk_sample_backlog_finish_in(struct pk_sample_backlog *backlog, pk_sample_profile *profile,
                                               struct pk_error *err) {
    return pk_sample_backlog_finish(backlog, &profile->arena) || pk_fail_nomem(err);
}

/* combine.c: like the functions of model.h without "_later". */
unsigned pk_sample_combine_later(struct pk_sample_backlog *backlog, struct pk_arena *arena,
                                 pk_sample_function *to, const pk_sample_function *from, uint64_t weight);
unsigned pk_sample_combine_counts_later(struct pk_sample_backlog *backlog, struct pk_arena *arena,
                                        struct pk_sample_entries *to, const struct pk_sample_entries *from);

/* move.c: puts a function that has no node at `context`, or adds it to the one that is there, and reports.
 * Fails on a NULL context, so that calls can be chained. `backlog` may be NULL. */
bool pk_sample_settle(struct pk_sample_backlog *backlog, pk_sample_profile *profile,
                      struct pk_sample_context *context, pk_sample_function *function, struct pk_error *err);

#endif
