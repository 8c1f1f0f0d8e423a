/* Copying files, and setting their times. Failures set errno. */
#ifndef PK_OS_COPY_H
#define PK_OS_COPY_H

#include <stdbool.h>
#include <stdint.h>

/* Creates or replaces `to`, with the content and permissions of `from`. */
bool pk_os_copy_file(const char *from, const char *to);
/* Sets the `modified_ns` of the file's status. */
bool pk_os_set_modified(const char *path, int64_t modified_ns);

#endif
