/* The loops that touch every byte of a raw profile. No pointer needs more than its type's alignment. */
#ifndef PK_INSTR_FORMATS_KERNELS_H
#define PK_INSTR_FORMATS_KERNELS_H

#include "base/cpu.h"
#include "profkit/base.h"

struct pk_kernels {
    /* Whether `a` and `b` agree in the bits that are set in `mask`. The size is a multiple of 8. */
    bool (*agree_under_mask)(const uint8_t *a, const uint8_t *b, const uint8_t *mask, size_t size);
    /* All the counts ORed: no count is larger. */
    uint64_t (*combine_bits)(const uint64_t *counts, size_t n);
    /* sums[i] += counts[i], stopping at UINT64_MAX. */
    void (*add_saturating)(uint64_t *sums, const uint64_t *counts, size_t n);
};

const struct pk_kernels *pk_kernels_for(enum pk_cpu_level level);

#endif
