/* Reads a perf.data. */
#ifndef PK_GEN_PERF_DATA_H
#define PK_GEN_PERF_DATA_H

#include "gen/perf/stream.h"
#include "gen/perf/tracker.h"

/* Reads from the start of the stream. For a recording made with `perf record --threads`, the stream is the
 * file `data` in `directory`; otherwise `directory` is NULL. Errors do not name the recording. */
bool pk_perf_read_data(struct pk_perf_tracker *tracker, struct pk_stream *stream, const char *directory,
                       struct pk_error *err);

#endif
