/* Streams in zlib's format, through libdeflate. Its bytes differ from zlib's, but inflate to the same. */
#ifndef PK_BASE_ZIP_H
#define PK_BASE_ZIP_H

#include "base/buffer.h"

/* Deflate cannot shrink data by more than this, so test a claimed size before allocating it. */
static inline bool pk_inflated_size_is_possible(uint64_t plain_size, uint64_t packed_size) {
    return plain_size / 1032 <= packed_size;
}

/* The stated limit for any kind of compression. Real profiles and debug information shrink far less, unless
 * they are small. The error has no place: the caller adds it. */
bool pk_check_inflation(uint64_t plain_size, uint64_t packed_size, struct pk_error *err);

/* The stream must give exactly `plain_size` bytes. The error has no place: the caller adds it. */
bool pk_inflate(const void *packed, size_t packed_size, void *plain, size_t plain_size, struct pk_error *err);

/* Appends the stream to `out`. Level 1 is the quickest, and 9 about as tight as what LLVM writes. */
void pk_put_deflated(struct pk_buffer *out, struct pk_str plain, int level);

#endif
