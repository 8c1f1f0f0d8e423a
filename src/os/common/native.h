/* What each system supplies to the code in this folder. Nothing outside os/ includes it. Failures set errno.
 */
#ifndef PK_OS_COMMON_NATIVE_H
#define PK_OS_COMMON_NATIVE_H

#include "os/directory.h"

/* A thread's stack, as glibc usually makes it. The limits on recursion count on that much. */
#define PK_STACK_BYTES ((size_t)8 << 20)

/* It is no failure if it exists. */
bool pk_native_make_directory(const char *path);

/* What a directory holds, without "." and "..". The caller frees each entry, and the array. */
struct pk_listing {
    void **entries;
    size_t count;
};

bool pk_native_list(const char *path, bool is_sorted, struct pk_listing *listing);
const char *pk_native_listed_name(const void *entry);
/* From `path`, sets `status`, and `is_behind_link` if it is a link. */
bool pk_native_examine(struct pk_os_entry *entry);

/* Replacing a symbolic link would cut it, so this goes to where it points, even if nothing is there yet. The
 * result is from malloc, or NULL. */
char *pk_native_follow_links(const char *path);
/* For reading and writing. It creates the file if need be. */
int pk_native_open_to_update(const char *path);
bool pk_native_seek(int fd, uint64_t offset);
bool pk_native_truncate(int fd, uint64_t size_bytes);

/* They affect only the calling thread. Leaving takes what entering returned. */
void *pk_native_enter_c_locale(void);
void pk_native_leave_c_locale(void *before);

#endif
