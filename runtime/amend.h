/* For the few counts that destructors make after an exit has written the profile. A second profile would
 * double the file's size. */
#ifndef PK_RT_AMEND_H
#define PK_RT_AMEND_H

#include "core/image.h"

#pragma GCC visibility push(hidden)

/* For a profile of that shape, which this module has just written at that offset. */
void pk_rt_amend_remember(const char *path, uint64_t offset, struct pk_rt_shape shape);
/* Adds the unsaved counters and bitmap to it, but no values, for which it has no room. False, with nothing
 * done, if the path has another file, or one that has changed since. */
bool pk_rt_amend(const char *path);

#pragma GCC visibility pop
#endif
