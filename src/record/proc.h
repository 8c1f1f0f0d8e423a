/* What /proc tells of traced threads. A thread may be gone at any moment, which is never an error here. */
#ifndef PK_RECORD_PROC_H
#define PK_RECORD_PROC_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/str.h"

/* The whole of a thread's file, such as "maps", held in `scratch`. Empty if it cannot be read. */
struct pk_str pk_proc_read(struct pk_buffer *scratch, pid_t tid, const char *name);
/* Whether it is on a processor, or waiting for one. */
bool pk_proc_is_running(struct pk_buffer *scratch, pid_t tid);
/* The process that it belongs to. */
pid_t pk_proc_process_of(struct pk_buffer *scratch, pid_t tid);

/* Sets of signals, made of pk_signal_bit. */
struct pk_proc_signals {
    uint64_t blocked, ignored, caught;
};

static inline uint64_t pk_signal_bit(int signal_number) {
    return (uint64_t)1 << (signal_number - 1);
}

/* A thread that is gone blocks every signal. */
struct pk_proc_signals pk_proc_signals(struct pk_buffer *scratch, pid_t tid);
/* Whether the signal does nothing to it, by its own choice or by default. */
bool pk_proc_ignores(struct pk_buffer *scratch, pid_t tid, int signal_number);

#endif
