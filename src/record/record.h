/* Runs a command and records samples of it, its threads and its children, as a perf.data. x86-64 Linux only.
 * Without branch hardware, tracer.c stops threads, and lookahead.c runs their next instructions on a copy,
 * most of them on the real processor through stubs.c.
 *
 * This takes over the process: it blocks every signal so as to pass them on, and waits for any child. So it
 * is not in the public library. Call it from the only thread, and exit soon after: children that outlive the
 * command stay traced until then. */
#ifndef PK_RECORD_RECORD_H
#define PK_RECORD_RECORD_H

#include "base/error.h"
#include "record/options.h"

/* If recording fails while the command runs, the command goes on, and the error is reported when it ends. */
bool pk_record(const struct pk_record_options *options, struct pk_record_result *result,
               struct pk_error *err);
/* For a command that has run. Returns its exit status, or dies of the same signal, so that a shell can tell.
 */
int pk_record_end_like_command(const struct pk_record_result *result);

#endif
