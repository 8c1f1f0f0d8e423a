/* Reading a pipe twice. */
#ifndef PK_OS_PIPE_H
#define PK_OS_PIPE_H

#include "profkit/base.h"

/* The open descriptor that a path such as "-" or the shell's <(...) stands for, or -1. */
int pk_os_descriptor_named(const char *path);
/* Makes a file with no name, and returns its descriptor. Else returns -1 and sets errno. */
int pk_os_open_scratch(void);
/* Fills that file, and makes `fd` a second descriptor for it, at its start. Sets errno. */
bool pk_os_replace_by_scratch(int fd, int scratch, struct pk_str content);

#endif
