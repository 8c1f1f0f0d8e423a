/* The part of os/replacement.h that is the same on every system: naming a draft, and copying it over the old
 * file. Failures set errno. */
#ifndef PK_OS_COMMON_DRAFT_H
#define PK_OS_COMMON_DRAFT_H

#include <stddef.h>

#include "os/replacement.h"

#define PK_DRAFT_PREFIX ".profkit-tmp-"

/* The path of `name` in the directory of `path`. This and the next return a string from malloc, or NULL. */
char *pk_sibling_path(const char *path, const char *name);
/* A path for the draft, which is another one at each attempt. */
char *pk_draft_path(const struct pk_os_replacement *file, unsigned process_id, unsigned attempt);

/* Returns a copy of the first `size` bytes, from malloc, or NULL. */
char *pk_read_start(int fd, size_t size);

/* Copies the open draft over the destination. If it can neither finish that nor undo it, it drops
 * `draft_path`, so that the draft is left for pk_os_replacement_recover. */
bool pk_draft_copy(struct pk_os_replacement *file);

#endif
