/* The parts of this module's raw profile that never change. */
#ifndef PK_RT_CORE_IMAGE_H
#define PK_RT_CORE_IMAGE_H

#include "module.h"
#include "sink.h"

#pragma GCC visibility push(hidden)

/* Where the sections after the records begin. The header's padding words make any such choice valid.
 * "Symbols" are the names, the vtable records and the vtable names, which lie together. */
struct pk_rt_shape {
    uint64_t counters_at, bitmap_at, symbols_at;
    uint64_t counters_size, bitmap_size;
};

uint64_t pk_rt_image_records_end(void);
uint64_t pk_rt_image_symbols_size(void);

void pk_rt_image_put_header(struct pk_rt_sink *sink, struct pk_rt_shape shape);
/* The header of a profile with no functions that is `size` bytes long. */
void pk_rt_image_put_empty_header(struct pk_rt_sink *sink, uint64_t size);
/* The build id and the records. */
void pk_rt_image_put_records(struct pk_rt_sink *sink);
void pk_rt_image_put_symbols(struct pk_rt_sink *sink);

/* A compact profile has no padding but to 8 bytes. The size is without its value data, and the body is what
 * lies between the header and the value data. */
struct pk_rt_shape pk_rt_image_compact_shape(void);
uint64_t pk_rt_image_compact_size(void);
void pk_rt_image_put_compact_body(struct pk_rt_sink *sink, const uint8_t *counters, const uint8_t *bitmap);

/* Equal for two modules only if their profiles have the same records and symbols. Hosted only. */
uint64_t pk_rt_image_signature(void);

#pragma GCC visibility pop
#endif
