/* Writes a perf.data that is valid after every flush, so that a recorder that is killed leaves a usable one.
 * To that end it has no table of features at its end: build ids are in the records of mappings. An output
 * that cannot seek gets the pipe form. */
#ifndef PK_RECORD_WRITER_H
#define PK_RECORD_WRITER_H

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "gen/perf/tracker.h"
#include "os/replacement.h"

struct pk_perf_writer {
    struct pk_buffer records; /* whole ones, since the last flush */
    const char *path;
    struct pk_os_replacement replacement;
    int fd;
    bool can_seek, is_published;
    uint64_t sample_type, n_samples;
    uint64_t size_bytes, header_bytes; /* written so far */
};

bool pk_perf_writer_open(struct pk_perf_writer *writer, const char *path, struct pk_error *err);
/* A clock that samples only the program's own code, and the records that explain its addresses. */
struct perf_event_attr pk_perf_clock_event(unsigned frequency, bool call_stacks, bool branch_stacks);
/* Comes before any record. */
void pk_perf_put_header(struct pk_perf_writer *writer, const struct perf_event_attr *event);
/* The first flush replaces any older file. */
bool pk_perf_writer_flush(struct pk_perf_writer *writer, struct pk_error *err);
/* False, with errno set, if the file system reports a failed write only now. */
bool pk_perf_writer_close(struct pk_perf_writer *writer);

/* For an event with PERF_SAMPLE_IP, TID and TIME, perhaps CALLCHAIN and BRANCH_STACK, and no
 * sample_id_all. */
void pk_perf_put_sample(struct pk_perf_writer *writer, uint32_t pid, uint32_t tid, uint64_t time_ns,
                        const struct pk_perf_sample *sample);
void pk_perf_put_mapping(struct pk_perf_writer *writer, const struct pk_perf_mapping *mapping);
/* Names a process, and says that its earlier mappings are gone. */
void pk_perf_put_exec(struct pk_perf_writer *writer, uint32_t pid, struct pk_str name);
void pk_perf_put_end_of_round(struct pk_perf_writer *writer);

#endif
