/* For the few counts that destructors make after an exit has written the profile. A second profile would
 * double the file's size. */
#ifndef PK_RT_AMEND_H
#define PK_RT_AMEND_H

#include "files.h"

#pragma GCC visibility push(hidden)

/* Adds the unsaved counters and bitmap to a profile that this module has written, but no values, for which it
 * has no room. False, with nothing done, if the path has another file, or one that has changed since. */
bool pk_rt_amend(const char *path, struct pk_rt_written *written);

#pragma GCC visibility pop
#endif
