/* What Windows leaves to each program, and other systems do before it starts. Only the command line calls
 * these. */
#ifndef PK_OS_START_H
#define PK_OS_START_H

#include <stdbool.h>

/* Makes the arguments UTF-8 and the first of them the program's bare name, and keeps the standard streams
 * from changing any byte. False if memory is out. */
bool pk_os_start(int *argc, char ***argv);

/* Passes `add` the paths that match the word's * and ?, in bytewise order. It passes the word itself if none
 * does, or if shells here expand them. A path lasts until `add` returns. False if that is what `add` returns,
 * or if a directory cannot be listed, with errno set. */
bool pk_os_expand_wildcards(const char *word, bool (*add)(void *context, const char *path), void *context);

#endif
