#include "instr/formats/kernels.h"

#include "base/num.h"

static bool agree_under_mask(const uint8_t *a, const uint8_t *b, const uint8_t *mask, size_t size) {
    uint64_t differences = 0;
    for (size_t i = 0; i < size; i += 8)
        differences |= (pk_load64(a + i, false) ^ pk_load64(b + i, false)) & pk_load64(mask + i, false);
    return !differences;
}

static uint64_t combine_bits(const uint64_t *counts, size_t n) {
    uint64_t bits = 0;
    for (size_t i = 0; i < n; i++) bits |= counts[i];
    return bits;
}

static void add_saturating(uint64_t *sums, const uint64_t *counts, size_t n) {
    for (size_t i = 0; i < n; i++)
        sums[i] = sums[i] + counts[i] < counts[i] ? UINT64_MAX : sums[i] + counts[i];
}

static const struct pk_kernels portable_kernels = {agree_under_mask, combine_bits, add_saturating};
#define PORTABLE &portable_kernels

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define VECTOR_TARGET PK_TARGET_AVX2
#define VECTOR_NAME(name) avx2_##name
#include "instr/formats/kernels_vector.h"

#define VECTOR_BYTES 64
#define VECTOR_TARGET PK_TARGET_AVX512
#define VECTOR_NAME(name) avx512_##name
#include "instr/formats/kernels_vector.h"
#elif defined(__aarch64__)
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define VECTOR_TARGET
#define VECTOR_NAME(name) neon_##name
#define VECTOR_ADD_SATURATING vqaddq_u64
#include "instr/formats/kernels_vector.h"
#endif

const struct pk_kernels *pk_kernels_for(enum pk_cpu_level level) {
    static const struct pk_kernels *const by_level[PK_CPU_LEVELS] = {
        [PK_CPU_PORTABLE] = &portable_kernels,
#ifdef __x86_64__
        [PK_CPU_AVX2] = &avx2_kernels,
        [PK_CPU_AVX512] = &avx512_kernels,
#elif defined(__aarch64__)
        [PK_CPU_NEON] = &neon_kernels,
#endif
    };
    return by_level[level];
}
