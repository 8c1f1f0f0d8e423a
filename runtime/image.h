/* The parts of this module's raw profile that never change, and a parser for anyone's header. */
#ifndef PK_RT_IMAGE_H
#define PK_RT_IMAGE_H

#include "module.h"
#include "sink.h"

#pragma GCC visibility push(hidden)

/* Where the sections after the records begin. The header's padding words make any such choice valid.
 * "Symbols" are the names, the vtable records and the vtable names, which lie together. */
struct pk_rt_shape {
    uint64_t counters_at, bitmap_at, symbols_at;
};

uint64_t pk_rt_image_records_end(void);
uint64_t pk_rt_image_symbols_size(void);

void pk_rt_image_put_header(struct pk_rt_sink *sink, struct pk_rt_shape shape);
/* The header of a profile with no functions that is `size` bytes long. */
void pk_rt_image_put_empty_header(struct pk_rt_sink *sink, uint64_t size);
/* The build id and the records. */
void pk_rt_image_put_records(struct pk_rt_sink *sink);
void pk_rt_image_put_symbols(struct pk_rt_sink *sink);

/* Equal for two modules only if their profiles have the same records and symbols. */
uint64_t pk_rt_image_signature(void);

/* A profile in memory. Offsets are from `start`, and lie within the size given to the parser. */
struct pk_rt_profile {
    const uint8_t *start;
    const struct pk_raw_format *format;
    uint64_t version_word, n_records, records_at, records_end, counters_size, bitmap_size, values_at;
    struct pk_rt_shape shape;
};

bool pk_rt_profile_parse(struct pk_rt_profile *profile, const uint8_t *bytes, uint64_t size);
/* Walks the value data to the profile's end. 0 if that is not within `size`. */
uint64_t pk_rt_profile_end(const struct pk_rt_profile *profile, uint64_t size);

#pragma GCC visibility pop
#endif
