/* Getting the counts into the file or stream that the session has chosen. All need the lock. */
#ifndef PK_RT_OUTPUT_H
#define PK_RT_OUTPUT_H

#include "name.h"

#include <stdio.h>

#pragma GCC visibility push(hidden)

/* Claims a segment under `name` and moves the unsaved counts there. On failure nothing changes. */
bool pk_rt_output_attach(const struct pk_rt_name *name, bool may_map);
/* Takes the unsaved counts back into private memory, and gives up the claim. */
void pk_rt_output_detach(void);
/* The same, but keeps the claim. After resuming, counters reach the file only when committed. */
void pk_rt_output_pause(void);
void pk_rt_output_resume(void);
/* The path of the claimed file, or NULL. */
const char *pk_rt_output_path(void);
bool pk_rt_output_is_lost(void);

/* Completes the claimed segment. With `is_final`, nobody will ask again which counts are permanent. */
void pk_rt_output_commit(bool may_open_files, bool is_final);
/* Marks the file as left in good order. */
void pk_rt_output_seal(void);
/* Gives up the claim and leaves the file as it is. */
void pk_rt_output_abandon(void);
/* In a forked child: forgets the parent's counts, and as far as possible its file. */
void pk_rt_output_disown(void);

/* Without a claim: add the unsaved counts, as a compact profile, to a named file or an open one. */
bool pk_rt_output_append(const struct pk_rt_name *name, bool is_stream);
bool pk_rt_output_print(FILE *file, bool is_shared);

#pragma GCC visibility pop
#endif
