/* An output that appears whole or not at all: a failure leaves no part behind, and an older file as it was.
 * "-" is standard output. That, a pipe and a device are written directly. On a terminal, control characters
 * are escaped, as base/terminal.h describes. */
#ifndef PK_BASE_OUTPUT_H
#define PK_BASE_OUTPUT_H

#include "base/buffer.h"
#include "os/replacement.h"

struct pk_output {
    struct pk_buffer buf; /* write here */
    const char *path;     /* borrowed */
    struct pk_os_replacement replacement;
    bool has_replacement; /* all but standard output have one */
    bool is_durable; /* set it after opening: the commit then returns only once a power cut would not undo it
                      */
};

/* Errors of these two name the path. */
bool pk_output_open(struct pk_output *out, const char *path, struct pk_error *err);
/* Advice, before the first write: the output will have exactly this size. */
void pk_output_expect(struct pk_output *out, uint64_t size_bytes);
/* Publishes the file and closes the output, whatever the result. */
bool pk_output_commit(struct pk_output *out, struct pk_error *err);
/* Closes the output and drops what was written. Harmless after a commit or a failed open. */
void pk_output_discard(struct pk_output *out);

/* Whether a file name is one that an output has before its commit. */
bool pk_output_is_temporary_name(const char *name);

#endif
