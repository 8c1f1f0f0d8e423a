/* Samples that the recorder takes itself, through ptrace(2).
 *
 * About once a period each running thread is stopped, looked ahead from, and let go. An alarm (alarm.h) stops
 * it, which never happens inside a system call. Where the system has no alarm for it, a tick of the
 * recorder's own clock stops it with PTRACE_INTERRUPT, and a call that this disturbs is repaired (repair.h).
 *
 * Threads are seized, not attached, so no stop outlives the recorder: if it dies, the kernel lets them go. */
#ifndef PK_RECORD_TRACER_H
#define PK_RECORD_TRACER_H

#include <sys/types.h>

#include "record/options.h"
#include "record/writer.h"

struct pk_tracer;

/* Traces `pid`, a child that has yet to exec, and writes the recording's header. `result->method` says what
 * to record; the counts go there too. */
struct pk_tracer *pk_tracer_open(pid_t pid, const struct pk_record_options *options,
                                 struct pk_perf_writer *writer, struct pk_record_result *result,
                                 struct pk_error *err);
void pk_tracer_close(struct pk_tracer *tracer);

/* Sees to it that each running thread will stop for a sample. */
void pk_tracer_tick(struct pk_tracer *tracer, uint64_t now_ns);
/* When the next tick is due. Any call of pk_tracer_handle may bring it forward. */
uint64_t pk_tracer_next_tick_ns(const struct pk_tracer *tracer);
/* Takes what waitpid said of a thread, and lets it go on. False when memory is out. */
bool pk_tracer_handle(struct pk_tracer *tracer, pid_t tid, int wait_status);

/* Whether a wait status is that of a process stopped by a signal, as opposed to one stopped for its
 * tracer. */
bool pk_is_job_stop(int wait_status, bool is_traced);

#endif
