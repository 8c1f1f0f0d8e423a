/* Reads the text of `perf script`. */
#ifndef PK_GEN_PERF_SCRIPT_H
#define PK_GEN_PERF_SCRIPT_H

#include "gen/perf/stream.h"
#include "gen/perf/tracker.h"

/* Reads from the start of the stream. Errors do not name the file. */
bool pk_perf_read_script(struct pk_perf_tracker *tracker, struct pk_stream *stream, struct pk_error *err);

#endif
