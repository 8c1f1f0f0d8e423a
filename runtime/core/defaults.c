/* Definitions that give way to others. They have a file of their own so that no user sees their values. */
#include "interface.h"

#define WEAK __attribute__((weak))

/* The compiler defines these when it has something to say. */
WEAK const uint64_t __llvm_profile_raw_version = 0;
WEAK const char __llvm_profile_filename[] = "";
intptr_t pk_rt_no_bias;
extern intptr_t __llvm_profile_counter_bias __attribute__((alias("pk_rt_no_bias")));
extern intptr_t __llvm_profile_bitmap_bias __attribute__((alias("pk_rt_no_bias")));
