/* Keeps a recording told of each traced process's executable mappings.
 *
 * Stopping at every system call to see them made would be slow. They are read from /proc instead, after an
 * exec and whenever a sample suggests that they have changed. */
#ifndef PK_RECORD_MAPPINGS_H
#define PK_RECORD_MAPPINGS_H

#include <sys/types.h>

#include "record/writer.h"

struct pk_known_mapping {
    uint64_t start, end, identity; /* a hash of all that /proc says of it */
};

struct pk_known_process {
    PK_VEC(struct pk_known_mapping) mappings; /* by address */
    uint64_t read_at_ns;                      /* 0 until the recording has heard of the process */
};

/* Zeroed but for `writer`, it is ready. */
struct pk_mappings {
    struct pk_perf_writer *writer;
    PK_VEC(struct pk_known_process) processes;
    struct pk_map process_by_pid;
    struct pk_buffer scratch;
};

/* Writes what a reader needs to know before it meets the sample, which is NULL just after an exec. `tid` is a
 * stopped thread of the process. False when memory is out. */
bool pk_mappings_explain(struct pk_mappings *mappings, pid_t pid, pid_t tid,
                         const struct pk_perf_sample *sample, bool code_changed, uint64_t now_ns);
/* For a process that has ended or has run another program. */
void pk_mappings_forget(struct pk_mappings *mappings, pid_t pid);
void pk_mappings_deinit(struct pk_mappings *mappings);

#endif
