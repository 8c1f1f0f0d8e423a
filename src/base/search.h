/* Finding a part of a name in a large stretch of a file. */
#ifndef PK_BASE_SEARCH_H
#define PK_BASE_SEARCH_H

#include "base/cpu.h"
#include "profkit/base.h"

/* As memmem, but several times as fast on names. `part` must not be empty. */
const char *pk_search(enum pk_cpu_level level, struct pk_str text, struct pk_str part);

#endif
