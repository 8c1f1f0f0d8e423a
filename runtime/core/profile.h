/* Reading a raw profile that any runtime wrote. */
#ifndef PK_RT_CORE_PROFILE_H
#define PK_RT_CORE_PROFILE_H

#include "image.h"
#include "value_block.h"

#pragma GCC visibility push(hidden)

/* A profile in memory. Offsets are from `start`, and lie within the size given to the parser. */
struct pk_rt_profile {
    const uint8_t *start;
    const struct pk_raw_format *format;
    uint64_t version_word, n_records, records_at, records_end, values_at;
    struct pk_rt_shape shape;
};

bool pk_rt_profile_parse(struct pk_rt_profile *profile, const uint8_t *bytes, uint64_t size);
/* Walks the value data to the profile's end. 0 if that is not within `size`. */
uint64_t pk_rt_profile_end(const struct pk_rt_profile *profile, uint64_t size);

/* Parses a profile and checks all of it. False unless it is a sound profile of this very module. */
bool pk_rt_profile_parse_own(struct pk_rt_profile *profile, const uint8_t *bytes, uint64_t size);
/* These two are for such a profile. While `visit` is called, `*record` is the index of the entry's record. */
const uint8_t *pk_rt_profile_record(const struct pk_rt_profile *profile, size_t index);
bool pk_rt_profile_read_values(const struct pk_rt_profile *profile, uint64_t size, pk_rt_entry_visitor *visit,
                               void *context, size_t *record);

#pragma GCC visibility pop
#endif
