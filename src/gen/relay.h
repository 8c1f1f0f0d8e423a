/* Reads a recording on one thread while another takes its samples, in the same order. */
#ifndef PK_GEN_RELAY_H
#define PK_GEN_RELAY_H

#include "gen/perf/request.h"

struct pk_relay;

/* Reads the recording, and gives each sample to pk_relay_pass. */
typedef bool pk_relay_read_fn(void *context, struct pk_relay *relay, struct pk_error *err);

/* Runs `read`, and `take` for each sample that it passes. If both fail, the error is that of `take`, which
 * lags behind. */
bool pk_relay_run(unsigned n_threads, pk_relay_read_fn *read, pk_perf_sample_fn *take, void *context,
                  struct pk_error *err);
/* False if the reading should end. */
bool pk_relay_pass(struct pk_relay *relay, const struct pk_perf_sample *sample, struct pk_error *err);

#endif
