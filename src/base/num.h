/* Integers: unaligned loads and stores in either byte order, and arithmetic that saturates. */
#ifndef PK_BASE_NUM_H
#define PK_BASE_NUM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* For a small function in a hot loop, where the compiler would judge otherwise. */
#define PK_ALWAYS_INLINE inline __attribute__((always_inline))
/* Asks for memory some way ahead in a stream. The processor's own prefetching stops at each page. It is
 * harmless past the end. */
#define PK_PREFETCH_AHEAD(pointer, bytes) __builtin_prefetch((const void *)((uintptr_t)(pointer) + (bytes)))
#define PK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PK_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for a comparison function. */
#define PK_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
#define PK_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

#define PK_DEFINE_ACCESSORS(bits)                                                                            \
    static inline uint##bits##_t pk_load##bits(const void *from, bool swap) {                                \
        uint##bits##_t value;                                                                                \
        memcpy(&value, from, sizeof value);                                                                  \
        return swap ? __builtin_bswap##bits(value) : value;                                                  \
    }                                                                                                        \
    static inline uint##bits##_t pk_load_le##bits(const void *from) {                                        \
        return pk_load##bits(from, PK_HOST_IS_BIG_ENDIAN);                                                   \
    }                                                                                                        \
    static inline void pk_store_le##bits(void *to, uint##bits##_t value) {                                   \
        if (PK_HOST_IS_BIG_ENDIAN) value = __builtin_bswap##bits(value);                                     \
        memcpy(to, &value, sizeof value);                                                                    \
    }
PK_DEFINE_ACCESSORS(16)
PK_DEFINE_ACCESSORS(32)
PK_DEFINE_ACCESSORS(64)

static inline uint64_t pk_round_up(uint64_t value, uint64_t power_of_two) {
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

/* These set `*overflowed` on saturation, and leave it alone otherwise. */
static inline uint64_t pk_add_saturating(uint64_t a, uint64_t b, bool *overflowed) {
    uint64_t sum;
    if (!__builtin_add_overflow(a, b, &sum)) return sum;
    *overflowed = true;
    return UINT64_MAX;
}

static inline uint64_t pk_mul_saturating(uint64_t a, uint64_t b, bool *overflowed) {
    uint64_t product;
    if (!__builtin_mul_overflow(a, b, &product)) return product;
    *overflowed = true;
    return UINT64_MAX;
}

#endif
