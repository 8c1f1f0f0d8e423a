/* Keeps the disk busy during a merge from a cold page cache.
 *
 * The kernel reads ahead within a file, but not into the next one, so a merge of small files would wait for
 * each in turn. Asking ahead costs system calls, so it is done only while the process reads from a disk. */
#ifndef PK_BASE_READ_AHEAD_H
#define PK_BASE_READ_AHEAD_H

#include "os/thread.h"
#include "profkit/merge.h"

struct pk_read_ahead {
    const struct pk_merge_input *inputs;
    size_t n_inputs;
    struct pk_os_mutex lock; /* guards the rest */
    size_t n_requested;
    uint64_t n_disk_reads;
};

#define PK_READ_AHEAD_INIT(all_inputs, n) {.inputs = (all_inputs), .n_inputs = (n)}

/* Any thread calls it before it opens an input. It is only advice, and holds one descriptor for a moment. */
void pk_read_ahead(struct pk_read_ahead *ahead, size_t index);

#endif
