/* An output that appears whole or not at all. It is written as a file with no name, which takes the place of
 * `path` on commit, so neither a failure nor a kill leaves a part behind or harms an older file.
 * "-" is standard output. That, a pipe and a device are written directly. */
#ifndef PK_BASE_OUTPUT_H
#define PK_BASE_OUTPUT_H

#include "base/buffer.h"

struct pk_output {
    struct pk_buffer buf; /* write here */
    const char *path;     /* borrowed */
    char *destination;    /* `path` with links followed; NULL when written directly */
    char *temporary;      /* the name that the file has until commit, if it has one */
    bool owns_fd;
    bool is_durable; /* set it after opening: the commit then returns only once a power cut would not undo it
                      */
};

/* Errors of these two name the path. */
bool pk_output_open(struct pk_output *out, const char *path, struct pk_error *err);
/* Publishes the file and closes the output, whatever the result. */
bool pk_output_commit(struct pk_output *out, struct pk_error *err);
/* Closes the output and drops what was written. Harmless after a commit or a failed open. */
void pk_output_discard(struct pk_output *out);

/* Whether a file name is one that an output has before its commit. */
bool pk_output_is_temporary_name(const char *name);
/* For a signal handler that is about to end the process: removes the files of its open outputs, where those
 * have names. It needs /proc. */
void pk_output_abandon_all(void);

#endif
