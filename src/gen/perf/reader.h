/* The samples that a recording holds of one binary, in that binary's own (link-time) addresses.
 *
 * A recording is a perf.data (a file, a pipe or the directory of `perf record --threads`, compressed or not)
 * or the text of `perf script`; its first bytes tell which. It is streamed, and each process's mappings are
 * followed on the way, so memory depends on the number of processes and not on the number of samples. */
#ifndef PK_GEN_PERF_READER_H
#define PK_GEN_PERF_READER_H

#include "gen/perf/request.h"

/* "-" is standard input. Damage after the first sample is a warning, and before it an error. Errors and
 * warnings name the file.
 *
 * It is an error (PK_ERR_INCOMPATIBLE) if a perf.data has samples but never maps the binary: the message says
 * whether another build of it was recorded, or else which programs were. Text need not have mappings: its
 * addresses are then taken as they stand, with a warning. */
bool pk_perf_read(const char *path, const struct pk_perf_request *request, struct pk_perf_tally *tally,
                  struct pk_error *err);

#endif
