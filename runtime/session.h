/* The life of this module's profile: where it goes, and what happens at start, fork, write and exit. */
#ifndef PK_RT_SESSION_H
#define PK_RT_SESSION_H

#include "name.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

/* Every way into the runtime, but for value hits, lies between these two. They take the lock, keep errno
 * and hold off cancellation. Leave only if `is_open`. */
struct pk_rt_visit {
    bool is_open; /* false if there is nothing to profile, or the lock cannot be had */
    int saved_errno, cancel_state;
};

struct pk_rt_visit pk_rt_enter(void);
void pk_rt_leave(struct pk_rt_visit visit);

/* A symbol by which to pull in api.c. */
extern const char pk_rt_file_functions;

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
/* Constructors have run: a name set from now on no longer empties its file. */
void pk_rt_session_end_start_up(void);
bool pk_rt_session_write(void);
bool pk_rt_session_dump(void);
/* Writes nothing more until the next reset. */
void pk_rt_session_suspend(void);
void pk_rt_session_reset(void);

#pragma GCC visibility pop
#endif
