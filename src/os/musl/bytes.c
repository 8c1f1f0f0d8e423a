/* Searching and comparing bytes, 16 at a time. musl's own take a byte or a word at a time, and parsers and
 * tables spend much of their time in these. The linker takes them in place of musl's, for the program only.
 */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    BLOCK_BYTES = 16,
    STRIDE_BYTES = 64,
    PAGE_BYTES = 4096, // or a divisor of the real size
};

typedef uint8_t block __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));

/* A mask has MASK_BITS bits for each byte of a comparison, the first byte's lowest. */
#ifdef __x86_64__
#include <immintrin.h>
#define MASK_BITS 1
#define FULL_MASK UINT64_C(0xffff)
#define mask_of(comparison) ((uint64_t)(unsigned)_mm_movemask_epi8((__m128i)(comparison)))
#else
#include <arm_neon.h>
#define MASK_BITS 4
#define FULL_MASK UINT64_MAX
#define mask_of(comparison) vget_lane_u64((uint64x1_t)vshrn_n_u16((uint16x8_t)(comparison), 4), 0)
#endif

static inline size_t first_in(uint64_t mask) {
    return (size_t)__builtin_ctzll(mask) / MASK_BITS;
}

static inline uint64_t places_of(const uint8_t *bytes, uint8_t wanted) {
    return mask_of(*(const block *)bytes == wanted);
}

static inline uint64_t differences(const uint8_t *a, const uint8_t *b) {
    return mask_of(*(const block *)a == *(const block *)b) ^ FULL_MASK;
}

/* A load may pass the end of an object, but not into a page that holds none of it. */
static inline bool stays_in_page(const uint8_t *bytes) {
    return (uintptr_t)bytes % PAGE_BYTES <= PAGE_BYTES - BLOCK_BYTES;
}

/* The size may exceed the object's, if the byte is in it. So the blocks are aligned. */
void *memchr(const void *bytes, int wanted, size_t size) {
    if (size == 0) return NULL;
    const uint8_t *start = bytes;
    size_t lead = (uintptr_t)start % BLOCK_BYTES, offset = 0;
    uint64_t found = places_of(start - lead, (uint8_t)wanted) >> lead * MASK_BITS;
    for (size_t next = BLOCK_BYTES - lead; !found && next < size; next += BLOCK_BYTES) {
        offset = next;
        found = places_of(start + offset, (uint8_t)wanted);
    }
    if (!found || offset + first_in(found) >= size) return NULL;
    return (void *)(start + offset + first_in(found));
}

void *memrchr(const void *bytes, int wanted, size_t size) {
    const uint8_t *start = bytes;
    while (size >= BLOCK_BYTES && !places_of(start + size - BLOCK_BYTES, (uint8_t)wanted))
        size -= BLOCK_BYTES;
    while (size--)
        if (start[size] == (uint8_t)wanted) return (void *)(start + size);
    return NULL;
}

/* These return how many bytes surely agree, in whole strides. */
#ifdef __x86_64__
__attribute__((target("avx2"))) static size_t agreeing_bytes_avx2(const uint8_t *left, const uint8_t *right,
                                                                  size_t size) {
    size_t at = 0;
    for (; size - at >= STRIDE_BYTES; at += STRIDE_BYTES) {
        const __m256i_u *a = (const __m256i_u *)(left + at), *b = (const __m256i_u *)(right + at);
        __m256i changed = (a[0] ^ b[0]) | (a[1] ^ b[1]);
        if (!_mm256_testz_si256(changed, changed)) break;
    }
    return at;
}
#endif

static size_t agreeing_bytes(const uint8_t *left, const uint8_t *right, size_t size) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return agreeing_bytes_avx2(left, right, size);
#endif
    size_t at = 0;
    for (; size - at >= STRIDE_BYTES; at += STRIDE_BYTES) {
        const block *a = (const block *)(left + at), *b = (const block *)(right + at);
        if (mask_of(((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3])) == 0) != FULL_MASK) break;
    }
    return at;
}

int memcmp(const void *left, const void *right, size_t size) {
    const uint8_t *a = left, *b = right;
    size_t at = size >= STRIDE_BYTES ? agreeing_bytes(a, b, size) : 0;
    // With whole blocks only, the last of which may overlap the one before.
    for (size_t last = size - BLOCK_BYTES; size >= BLOCK_BYTES; at += BLOCK_BYTES) {
        if (at > last) at = last;
        uint64_t found = differences(a + at, b + at);
        if (found) return a[at + first_in(found)] - b[at + first_in(found)];
        if (at == last) return 0;
    }
    if (size > 0 && stays_in_page(a) && stays_in_page(b)) {
        at = first_in(differences(a, b) | UINT64_C(1) << size * MASK_BITS);
        return at < size ? a[at] - b[at] : 0;
    }
    for (; at < size; at++)
        if (a[at] != b[at]) return a[at] - b[at];
    return 0;
}
