/* Hexadecimal digits, for a caller that has made room for them. */
#ifndef PK_BASE_HEX_H
#define PK_BASE_HEX_H

#include "base/num.h"

/* Writes all sixteen digits, and returns their end. */
static inline uint8_t *pk_format_hex(uint8_t *to, uint64_t value) {
    typedef uint8_t eight_bytes __attribute__((vector_size(8)));
    typedef uint16_t pairs __attribute__((vector_size(16)));
    typedef int8_t bytes __attribute__((vector_size(16)));
    eight_bytes highest_first = (eight_bytes)(PK_HOST_IS_BIG_ENDIAN ? value : __builtin_bswap64(value));
    pairs wide = __builtin_convertvector(highest_first, pairs);
    bytes digits = (bytes)(PK_HOST_IS_BIG_ENDIAN ? wide << 4 | wide : wide >> 4 | wide << 8) & 15;
    digits += '0' + ((digits > 9) & ('a' - '0' - 10));
    memcpy(to, &digits, sizeof digits);
    return to + sizeof digits;
}

#endif
