/* Small helpers for the whole runtime.
 *
 * The files in core/ also go into kernels and firmware, so they need no C library and no header but the
 * compiler's own. They call only memcpy and memset, which a compiler demands of any program. */
#ifndef PK_RT_CORE_BASICS_H
#define PK_RT_CORE_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if __STDC_HOSTED__
#include <string.h>
#else
#define memcpy __builtin_memcpy
#define memset __builtin_memset
#endif

/* For a symbol that may be missing from the link; see pk_rt_is_linked. */
#define PK_RT_OPTIONAL __attribute__((weak, visibility("hidden")))

/* For every small variable that starts as zero. Each page with one costs a page fault at the start, and two
 * at a fork, in every module. So they are kept together, and apart from the large buffers. */
#if __STDC_HOSTED__
#define PK_RT_HOT __attribute__((section(".data.pk_rt_hot")))
#else
#define PK_RT_HOT
#endif

/* Makes the linker take the archive member that defines `symbol`. */
#define PK_RT_PULL_IN(symbol) __asm__ volatile("" : : "r"(&(symbol)))

static inline uint64_t pk_rt_round_up(uint64_t size, uint64_t power_of_two) {
    return (size + power_of_two - 1) & ~(power_of_two - 1);
}

static inline uint64_t pk_rt_min(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static inline uint64_t pk_rt_max(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static inline uint64_t pk_rt_load64(const void *at) {
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline uint32_t pk_rt_load32(const void *at) {
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return value;
}

static inline void pk_rt_store64(void *at, uint64_t value) {
    memcpy(at, &value, sizeof value);
}

static inline void pk_rt_store32(void *at, uint32_t value) {
    memcpy(at, &value, sizeof value);
}

/* The slot of `key` in a hash table of `n_slots`. */
static inline size_t pk_rt_hash_slot(uint64_t key, uint32_t n_slots) {
    return (size_t)((((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) * n_slots) >> 32);
}

#endif
