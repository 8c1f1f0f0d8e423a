/* The one logarithm that profkit needs. Loading libm for it would add a fifth to every start-up. */
#ifndef PK_BASE_LOG2_H
#define PK_BASE_LOG2_H

#include <stdint.h>

/* Correctly rounded, for n from 1. With n = m * 2^e, ln(m) is twice the inverse hyperbolic tangent of
 * (m - 1) / (m + 1), whose series gains a digit with each term. */
static inline float pk_log2(uint64_t n) {
    int exponent = 63 - __builtin_clzll(n);
    double mantissa = (double)n / (double)(UINT64_C(1) << exponent);
    double z = (mantissa - 1) / (mantissa + 1), series = 0;
    for (int k = 33; k > 0; k -= 2) series = series * z * z + 1.0 / k;
    return (float)(exponent + 2 * z * series / 0.693147180559945309417);
}

#endif
