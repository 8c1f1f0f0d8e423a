/* A destination for bytes. The code that writes a profile also hashes and verifies one, by being given a
 * different sink. The first failure sticks. */
#ifndef PK_RT_CORE_SINK_H
#define PK_RT_CORE_SINK_H

#include "basics.h"

#pragma GCC visibility push(hidden)

struct pk_rt_sink {
    void (*put)(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size);
    uint64_t position; /* of the next byte, from the start of the profile */
    bool failed;
    uint8_t *memory; /* the start of a profile in memory */
    uint64_t hash;
};

void pk_rt_sink_to_memory(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size);
void pk_rt_sink_to_hash(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size);

void pk_rt_sink_put(struct pk_rt_sink *sink, const void *bytes, size_t size);
void pk_rt_sink_put64(struct pk_rt_sink *sink, uint64_t value);
/* Puts `byte` until `position` is reached. */
void pk_rt_sink_fill_to(struct pk_rt_sink *sink, uint64_t position, uint8_t byte);

#pragma GCC visibility pop
#endif
