/* Samples that the recorder takes itself, through ptrace(2).
 *
 * On each tick of a jittered clock it stops the threads that are running, looks ahead from each, and lets it
 * go on. They are seized, not attached, and stopped by PTRACE_INTERRUPT, not by a signal. So no stop outlives
 * the recorder: if it dies, the kernel lets every thread go. */
#ifndef PK_RECORD_TRACER_H
#define PK_RECORD_TRACER_H

#include <sys/types.h>

#include "record/record.h"
#include "record/writer.h"

struct pk_tracer;

/* Traces `pid`, a child that has yet to exec, and writes the recording's header. `result->method` says what
 * to record; the counts go there too. */
struct pk_tracer *pk_tracer_open(pid_t pid, const struct pk_record_options *options,
                                 struct pk_perf_writer *writer, struct pk_record_result *result,
                                 struct pk_error *err);
void pk_tracer_close(struct pk_tracer *tracer);

/* Asks running threads to stop. Returns the time of the next tick. */
uint64_t pk_tracer_tick(struct pk_tracer *tracer, uint64_t now_ns);
/* Takes what waitpid said of a thread, and lets it go on. False when memory is out. */
bool pk_tracer_handle(struct pk_tracer *tracer, pid_t tid, int wait_status);

/* Whether a wait status is that of a process stopped by a signal, as opposed to one stopped for its
 * tracer. */
bool pk_is_job_stop(int wait_status, bool is_traced);
uint64_t pk_monotonic_ns(void);

#endif
