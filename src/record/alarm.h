/* Stops a traced thread while it runs its own code, and never inside a system call.
 *
 * PTRACE_INTERRUPT acts on a system call as a signal would: a wait ends early, and a transfer is cut short.
 * An alarm is instead a perf event that counts the thread's processor time, and can go off only in user mode.
 * It then sends a signal, which the thread meets before its next instruction. The tracer sees that signal
 * first, takes its sample, and discards the signal. */
#ifndef PK_RECORD_ALARM_H
#define PK_RECORD_ALARM_H

#include <linux/perf_event.h>
#include <sys/types.h>

#include "record/proc.h"

/* A zeroed struct is not set. */
struct pk_alarm {
    const struct perf_event_mmap_page *ring; /* the times at which it went off; NULL until it is first set */
    int fd;
    bool is_refused; /* the system has no perf event for this thread */
    bool is_set;     /* the caller clears it when the signal has come */
    uint64_t head_when_set;
};

/* Sets it to go off once, after the thread has run for `delay_ns`. False if the system refuses, or if the
 * thread blocks every signal that would do. */
bool pk_alarm_set(struct pk_alarm *alarm, pid_t tid, struct pk_proc_signals signals, bool is_asleep,
                  uint64_t delay_ns);
/* When it went off, by pk_os_now_ns, or 0 if it has not since it was set. */
uint64_t pk_alarm_rang_at_ns(const struct pk_alarm *alarm);
/* Whether the signal at which a traced thread has stopped comes from an alarm. */
bool pk_alarm_sent(pid_t tid, int signal_number);
void pk_alarm_close(struct pk_alarm *alarm);

#endif
