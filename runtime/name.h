/* File name patterns: LLVM_PROFILE_FILE and its relatives. */
#ifndef PK_RT_NAME_H
#define PK_RT_NAME_H

#include "support.h"

#include <limits.h>

#pragma GCC visibility push(hidden)

#define PK_RT_DEFAULT_NAME "default.profraw"
#define PK_RT_POOL_UNBOUNDED UINT_MAX

struct pk_rt_name {
    /* An absolute path in which only %p, %m and %% are left to expand. Everything else is settled when
     * the name is set, so that a later chdir or setenv does not move the profile. */
    char pattern[PATH_MAX];
    size_t directory_length; /* of the working directory that was put in front of a relative name */
    unsigned pool_size;      /* the N of %Nm, PK_RT_POOL_UNBOUNDED for %m, 0 for neither */
    bool continuous;         /* had %c */
};

/* Returns NULL, or why `pattern` cannot be used. */
const char *pk_rt_name_parse(struct pk_rt_name *name, const char *pattern);
/* The path for this process and member `slot` of the pool. False if the name is empty or too long. */
bool pk_rt_name_expand(const struct pk_rt_name *name, unsigned slot, char path[PATH_MAX]);
/* Whether the name is a device, pipe or inherited descriptor: something to write once, in order. */
bool pk_rt_name_is_stream(const struct pk_rt_name *name);

#pragma GCC visibility pop
#endif
