/* The kernels in vector form. A template: include kernels.h, define VECTOR_BYTES, VECTOR_TARGET and
 * VECTOR_NAME(name), and PORTABLE to the kernels that finish each tail, then include it. Define
 * VECTOR_ADD_SATURATING too if the processor has that instruction. */

#define VECTOR VECTOR_NAME(vector)
#define LANES (VECTOR_BYTES / 8)
typedef uint64_t VECTOR __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
#define VECTOR_AT(pointer) (*(const VECTOR *)(pointer))

VECTOR_TARGET static bool VECTOR_NAME(agree_under_mask)(const uint8_t *a, const uint8_t *b,
                                                        const uint8_t *mask, size_t size) {
    VECTOR differences = {0};
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + VECTOR_BYTES <= size; i += VECTOR_BYTES)
        differences |= (VECTOR_AT(a + i) ^ VECTOR_AT(b + i)) & VECTOR_AT(mask + i);
    uint64_t any = 0;
    for (int lane = 0; lane < LANES; lane++) any |= differences[lane];
    return !any && (i == size || (PORTABLE)->agree_under_mask(a + i, b + i, mask + i, size - i));
}

VECTOR_TARGET static uint64_t VECTOR_NAME(combine_bits)(const uint64_t *counts, size_t n) {
    VECTOR bits = {0};
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + LANES <= n; i += LANES) bits |= VECTOR_AT(counts + i);
    uint64_t all = 0;
    for (int lane = 0; lane < LANES; lane++) all |= bits[lane];
    return all | (PORTABLE)->combine_bits(counts + i, n - i);
}

VECTOR_TARGET static void VECTOR_NAME(add_saturating)(uint64_t *sums, const uint64_t *counts, size_t n) {
    size_t i = 0;
#pragma GCC unroll 4
    for (; i + LANES <= n; i += LANES) {
#ifdef VECTOR_ADD_SATURATING
        *(VECTOR *)(sums + i) = VECTOR_ADD_SATURATING(VECTOR_AT(sums + i), VECTOR_AT(counts + i));
#else
        VECTOR added = VECTOR_AT(counts + i), sum = VECTOR_AT(sums + i) + added;
        *(VECTOR *)(sums + i) = sum | (VECTOR)(sum < added); // a comparison gives all ones where it holds
#endif
    }
    (PORTABLE)->add_saturating(sums + i, counts + i, n - i);
}

static const struct pk_kernels VECTOR_NAME(kernels) = {
    VECTOR_NAME(agree_under_mask),
    VECTOR_NAME(combine_bits),
    VECTOR_NAME(add_saturating),
};

#undef VECTOR
#undef LANES
#undef VECTOR_AT
#undef VECTOR_ADD_SATURATING
#undef VECTOR_BYTES
#undef VECTOR_TARGET
#undef VECTOR_NAME
