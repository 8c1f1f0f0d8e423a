/* Which vector kernels this processor can run. Kernels are tables indexed by level; the portable one is the
 * specification, and tests compare the others with it. */
#ifndef PK_BASE_CPU_H
#define PK_BASE_CPU_H

enum pk_cpu_level {
    PK_CPU_PORTABLE,
#ifdef __x86_64__
    PK_CPU_AVX2,
    PK_CPU_AVX512,
#elif defined(__aarch64__)
    PK_CPU_NEON,
#endif
    PK_CPU_LEVELS
};

#define PK_TARGET_AVX2 __attribute__((target("avx2")))
#define PK_TARGET_AVX512 __attribute__((target("avx2,avx512f")))

/* The highest usable level. All lower ones are usable too. */
static inline enum pk_cpu_level pk_cpu_level(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return __builtin_cpu_supports("avx512f") ? PK_CPU_AVX512 : PK_CPU_AVX2;
    return PK_CPU_PORTABLE;
#elif defined(__aarch64__)
    return PK_CPU_NEON; // Linux's ABI for AArch64 requires it
#else
    return PK_CPU_PORTABLE;
#endif
}

#endif
