/* System calls on files, tried again after a signal, and waited for where the parent process has left a
 * standard stream non-blocking. They return what the system call does, and set errno. */
#ifndef PK_BASE_DESCRIPTOR_H
#define PK_BASE_DESCRIPTOR_H

#include <stdbool.h>
#include <sys/types.h>

/* Closes on exec. It never takes the number of a closed standard stream, where messages would land in it. */
int pk_open(const char *path, int flags);
/* For reading, with "-" as standard input. */
int pk_open_input(const char *path);

ssize_t pk_read_some(int fd, void *bytes, size_t size);
bool pk_write_all(int fd, const void *bytes, size_t size);

#endif
