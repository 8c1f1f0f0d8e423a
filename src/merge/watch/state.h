/* What a watcher keeps on disk. docs/formats.md describes the format.
 *
 * At every moment each file is in exactly one of three places: where it arrived, in the state's folders and
 * not listed by the stored sum, or in that sum. A rename moves it from the first to the second, and replacing
 * the sum from the second to the third. Deleting a listed file then changes nothing. */
#ifndef PK_MERGE_WATCH_STATE_H
#define PK_MERGE_WATCH_STATE_H

#include "base/intern.h"
#include "merge/watch/files.h"
#include "profkit/instr.h"

struct pk_state_paths {
    const char *folder, *taken, *bad, *sum, *spare;
};

struct pk_state {
    struct pk_state_paths paths;
    uint64_t max_traces, max_trace_length; /* as in the options of the merge */

    bool is_loaded;
    int folder_fd;         /* -1 while there is no folder */
    pk_instr_profile *sum; /* or NULL */
    uint64_t n_inputs, input_bytes;
    uint64_t stored_bytes;
    uint64_t next_number;      /* for the name of the next file to be taken */
    struct pk_interner summed; /* the names in `taken` that are in the sum */
};

/* The arena gets the paths. False when memory is out. */
bool pk_state_init(struct pk_state *state, const char *directory, const struct pk_instr_merge_opts *opts,
                   struct pk_arena *arena);
/* Changes nothing on disk. Where there is no state, the result is an empty one. */
bool pk_state_load(struct pk_state *state, struct pk_error *err);
/* Forgets all that is not on disk. */
void pk_state_unload(struct pk_state *state);

/* Makes the folders that are missing. */
bool pk_state_create(struct pk_state *state, struct pk_error *err);
/* These rename a file into `taken`, and from there into `bad`. They fail with errno set. */
bool pk_state_take(struct pk_state *state, const struct pk_watched_file *file);
bool pk_state_set_aside(const struct pk_state *state, const struct pk_watched_file *file);
/* Appends the taken files that are not in the sum. */
bool pk_state_list_waiting(const struct pk_state *state, struct pk_files *files, struct pk_error *err);

/* Stores the sum, the counts and `summed`, all or none. After a failure, unload the state. */
bool pk_state_commit(struct pk_state *state, struct pk_error *err);
/* Deletes the files in `summed`, and empties it. That must succeed before any more are added. */
bool pk_state_sweep(struct pk_state *state, struct pk_error *err);
/* Gives back the room that was reserved for the next commit. */
void pk_state_release_spare(const struct pk_state *state);

#endif
