/* For the few counts that destructors make after an exit has written the profile. A second profile would
 * double the file's size. */
#ifndef PK_RT_AMEND_H
#define PK_RT_AMEND_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Adds the unsaved counts to the compact profile that this module has just written at that offset. False,
 * with nothing changed, if that is gone, or if there are values, for which it has no room. */
bool pk_rt_amend(const char *path, uint64_t offset);

#pragma GCC visibility pop
#endif
