/* The records of one file of a perf.data, one at a time, whether or not they are compressed. */
#ifndef PK_GEN_PERF_SOURCE_H
#define PK_GEN_PERF_SOURCE_H

#include <zstd.h>

#include "gen/perf/records.h"
#include "gen/perf/stream.h"

#define PK_PERF_UNKNOWN_END UINT64_MAX

/* Set the first two fields and zero the rest. */
struct pk_perf_source {
    struct pk_stream *stream; /* at the first record */
    uint64_t end;             /* the offset after the last record, or PK_PERF_UNKNOWN_END to read all */
    uint64_t attached_bytes;  /* of data that follow the last record taken, and are to be skipped */

    ZSTD_DStream *zstd;     /* NULL until the first compressed record */
    ZSTD_inBuffer packed;   /* the compressed record being read, in the stream's buffer */
    uint64_t packed_offset; /* its place in the file */
    bool has_more_packed;
    ZSTD_outBuffer inflated;
    size_t inflated_taken_bytes;
    uint64_t inflated_total_bytes;
};

/* The record is valid until the next call. After the last one, its `bytes` are NULL. */
bool pk_perf_source_next(struct pk_perf_source *source, struct pk_perf_record *record, struct pk_error *err);
/* Leaves the stream open. */
void pk_perf_source_deinit(struct pk_perf_source *source);

#endif
