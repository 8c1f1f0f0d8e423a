/* Samples that the kernel takes, through perf_event_open(2): the processor's branch records, or a timer.
 *
 * An event that children inherit can be mapped only if it is bound to one processor, so there is an event and
 * a ring of records for each. The records go to the recording as they are. */
#ifndef PK_RECORD_COUNTERS_H
#define PK_RECORD_COUNTERS_H

#include <sys/types.h>

#include "record/options.h"
#include "record/writer.h"

struct pk_counter_ring {
    int fd;
    struct perf_event_mmap_page *control; /* the records follow it */
};

struct pk_counters {
    struct perf_event_attr event;
    PK_VEC(struct pk_counter_ring) rings;
    uint64_t n_lost;
};

/* `method` is PK_RECORD_HARDWARE or PK_RECORD_TIMER. Sampling begins when the process next execs. */
bool pk_counters_open(struct pk_counters *counters, pid_t pid, enum pk_record_method method,
                      const struct pk_record_options *options, struct pk_error *err);
void pk_counters_drain(struct pk_counters *counters, struct pk_perf_writer *writer);
void pk_counters_close(struct pk_counters *counters);

#endif
