/* The directory that `perf record --threads` writes. Its file `data` is a perf.data with few records. The
 * rest are in `data.0`, `data.1` and so on, one file for each processor, without a header. */
#ifndef PK_GEN_PERF_DIRECTORY_H
#define PK_GEN_PERF_DIRECTORY_H

#include "gen/perf/order.h"
#include "gen/perf/stream.h"

/* Adds the records of the numbered files to `order`. If one is damaged, it fails only after reading the
 * others. Errors name that file, but not the directory. */
bool pk_perf_read_directory(const char *path, struct pk_perf_order *order, struct pk_stream_meter *meter,
                            struct pk_error *err);

#endif
