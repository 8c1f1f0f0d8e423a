#include <string.h>

#include "instr/formats/kernels.h"
#include "unit.h"

/* The AVX-512 kernels' source, compiled for any processor, so that it is tested on all. */
#define PORTABLE pk_kernels_for(PK_CPU_PORTABLE)
#define VECTOR_BYTES 64
#define VECTOR_TARGET
#define VECTOR_NAME(name) wide_##name
#include "instr/formats/kernels_vector.h"

enum {
    MAX_WORDS = 75
};

static void check_comparison(const struct pk_kernels *kernels, size_t n, size_t misalignment,
                             uint64_t *seed) {
    uint8_t a[8 * MAX_WORDS + 8], b[sizeof a], mask[sizeof a];
    for (size_t i = 0; i < sizeof a; i++) {
        a[i] = (uint8_t)next_random(seed);
        mask[i] = (uint8_t)next_random(seed);
        b[i] = a[i] ^ ((uint8_t)next_random(seed) & ~mask[i]);
    }
    for (size_t changed = misalignment; changed < misalignment + 8 * n + 1; changed++) {
        b[changed] ^= 0x10;
        bool agree = changed == misalignment + 8 * n || !(mask[changed] & 0x10);
        assert_int_equal(
            kernels->agree_under_mask(a + misalignment, b + misalignment, mask + misalignment, 8 * n), agree);
        b[changed] ^= 0x10;
    }
}

static void check_arithmetic(const struct pk_kernels *kernels, size_t n, size_t misalignment,
                             uint64_t *seed) {
    uint64_t counts[MAX_WORDS + 8], sums[MAX_WORDS + 8], expected[MAX_WORDS + 8], bits = 0;
    for (size_t i = 0; i < MAX_WORDS + 8; i++) {
        counts[i] = UINT64_C(1) << next_random(seed) % 64;
        expected[i] = sums[i] = i % 3 ? next_random(seed) : UINT64_MAX - counts[i] + next_random(seed) % 2;
        if (i < misalignment || i >= misalignment + n) continue;
        bits |= counts[i];
        if (__builtin_add_overflow(sums[i], counts[i], &expected[i])) expected[i] = UINT64_MAX;
    }
    assert_int_equal(kernels->combine_bits(counts + misalignment, n), bits);
    kernels->add_saturating(sums + misalignment, counts + misalignment, n);
    assert_memory_equal(sums, expected, sizeof sums);
}

static void check(const struct pk_kernels *kernels) {
    uint64_t seed = 5;
    for (size_t n = 0; n <= MAX_WORDS; n++) {
        check_comparison(kernels, n, n % 8, &seed);
        for (size_t misalignment = 0; misalignment < 8; misalignment++)
            check_arithmetic(kernels, n, misalignment, &seed);
    }
}

static void every_kernel_is_right_at_every_length_and_alignment(void **state) {
    (void)state;
    for (enum pk_cpu_level level = PK_CPU_PORTABLE; level <= pk_cpu_level(); level++)
        check(pk_kernels_for(level));
    check(&wide_kernels);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kernel_is_right_at_every_length_and_alignment)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
