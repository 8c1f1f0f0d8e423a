/* File name patterns: LLVM_PROFILE_FILE and its relatives. */
#ifndef PK_RT_NAME_H
#define PK_RT_NAME_H

#include "support.h"

#include <limits.h>

#pragma GCC visibility push(hidden)

#define PK_RT_DEFAULT_NAME "default.profraw"

/* A process counts into one of a row of numbered files, its slot. The first slots are the files that the name
 * stands for, and stay. The others are temporary: an exit moves their counts to the name's own files.
 *
 *     name            slots that stay       temporary slots
 *     a%2m.raw        aS_0.raw, aS_1.raw    aS_2.raw ...                  S is the module's signature
 *     a.raw           none                  a.profkit-S_0.raw ...
 *     a%c.raw         a.raw                 a.profkit-S_1.raw ...
 *
 * A name without %m has no slot of its own because LLVM's runtime, among others, would truncate it. */
struct pk_rt_name {
    /* An absolute path in which only %m and %% are left to expand. Everything else is settled when the name
     * is set, so that a later chdir, setenv or fork does not move the profile. It has room for PATH_MAX. */
    char *pattern;
    /* The working directory that was put in front of a relative name: its length in the pattern and in a
     * path. */
    size_t prefix_length, directory_length;
    uint64_t directory_device, directory_inode;
    unsigned n_lasting_slots;
    bool has_pool, has_pid, is_continuous; /* had %m, %p, %c */
    bool is_packed; /* an exit leaves a compact profile in the name's file, and no slot */
};

/* Returns NULL, or why `pattern` cannot be used. `is_direct` has the effect of %c on the slots. */
const char *pk_rt_name_parse(struct pk_rt_name *name, const char *pattern, bool is_direct);
/* If a relative name's directory has been renamed or removed since, the name goes to the working directory.
 */
void pk_rt_name_follow_directory(struct pk_rt_name *name);
/* The same in any case. False if it is absolute, or there already. Keeps errno. */
bool pk_rt_name_move_here(struct pk_rt_name *name);
/* The name's own file, or the first of them. These two fail if the name is empty or too long. */
bool pk_rt_name_expand(const struct pk_rt_name *name, char path[PATH_MAX]);
bool pk_rt_name_slot(const struct pk_rt_name *name, unsigned slot, char path[PATH_MAX]);
/* For a name without %m: whether `entry`, in its directory, is a temporary slot of any module. */
bool pk_rt_name_is_slot(const char *base_name, const char *entry);
/* Whether the name is a device, pipe or inherited descriptor: something to write once, in order. */
bool pk_rt_name_is_stream(const struct pk_rt_name *name);

#pragma GCC visibility pop
#endif
