/* Where this module's profile goes. fork/plan.h and save.h act on that. All that is here is for a visit. */
#ifndef PK_RT_SESSION_H
#define PK_RT_SESSION_H

#include "pool.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

/* In rising order of precedence. */
enum pk_rt_name_source {
    PK_RT_UNNAMED,
    PK_RT_BY_DEFAULT,
    PK_RT_BY_FLAG,
    PK_RT_BY_ENVIRONMENT,
    PK_RT_BY_CALL
};

struct pk_rt_session {
    enum pk_rt_name_source source;
    bool name_is_stream, may_truncate;
    bool is_starting;         /* constructors are running */
    bool is_before_allocator; /* which setenv needs */

    FILE *file;          /* takes the place of the name */
    bool file_is_shared; /* is a regular file that the program wants merged into */

    bool is_automatic; /* the exit writes the profile */
    bool is_at_exit;   /* ...and no file is to be claimed before then */
    bool is_suspended;

    bool is_exiting;          /* destructors are running */
    bool has_saved_for_exit;  /* before those began */
    bool has_left_exits_file; /* one of them has named another */

    bool has_ancestor;   /* one that had a slot under this name when it forked */
    unsigned their_slot; /* the oldest such ancestor's */
    uint64_t gatherer;   /* the identity of the first process that forked in a sandbox, or 0 */
};

extern struct pk_rt_session pk_rt_session;
extern struct pk_rt_name pk_rt_profile_name;

void pk_rt_session_start(void);
void pk_rt_session_set_name(const char *pattern, enum pk_rt_name_source source);
/* Takes the name from the environment or the compiler's flag. */
void pk_rt_session_find_name(void);
/* The file in use, or the one that would be, as the user spelled it. Valid until the next call. */
const char *pk_rt_session_path(bool absolute);
void pk_rt_session_set_file(FILE *file, bool merge);
void pk_rt_session_set_continuous(bool is_continuous);

/* From now on the counts reach the file without being asked to. */
void pk_rt_session_automate(void);
/* With `is_before_allocator`, calls no malloc until the end of start-up. */
void pk_rt_session_begin_start_up(bool is_before_allocator);
/* Constructors have run: a name set from now on no longer empties its file. */
void pk_rt_session_end_start_up(void);
/* Writes nothing more until the next reset. */
void pk_rt_session_suspend(void);
void pk_rt_session_reset(void);
/* For struct pk_rt_member. */
void pk_rt_session_before_sandbox(void);

/* Whether the process is meant to have a slot before it exits; and whether it is at present. */
bool pk_rt_session_counts_into_file(void);
bool pk_rt_session_should_be_attached(void);
/* pk_rt_output_attach, for the name or the program's file. */
bool pk_rt_session_attach(enum pk_rt_slot_choice choice, bool may_map);
/* Moves the unsaved counts to a slot of those if it should and can, and else to memory. */
void pk_rt_session_follow_target(void);
bool pk_rt_session_may_make_files(enum pk_rt_confinement level);

#pragma GCC visibility pop
#endif
