/* The life of this module's profile: where it goes, and what happens at start, fork, write and exit. All
 * that is here is called during a visit. */
#ifndef PK_RT_SESSION_H
#define PK_RT_SESSION_H

#include "name.h"
#include "process/process.h"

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
bool pk_rt_session_write(void);
bool pk_rt_session_dump(void);
/* Writes nothing more until the next reset. */
void pk_rt_session_suspend(void);
void pk_rt_session_reset(void);

void pk_rt_session_start(void);
/* When LLVM's runtime would write the profile. Destructors run after that, and may crash. */
void pk_rt_session_begin_exit(void);
void pk_rt_session_finish(void);
/* These are the functions of struct pk_rt_member. */
void pk_rt_session_before_sandbox(void);
void pk_rt_session_before_fork(struct pk_rt_fork *fork, struct pk_rt_seat *seat);
void pk_rt_session_in_parent(void);
void pk_rt_session_in_child(bool is_handed_over);
/* For one that is forked after the profile was finished. Its counts are not kept. */
void pk_rt_session_in_late_child(void);
/* For a child that skipped the fork handlers, as after a raw clone, when it first calls the runtime. */
void pk_rt_session_in_unannounced_child(void);

#pragma GCC visibility pop
#endif
