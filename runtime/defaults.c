/* Definitions that give way to others. They have a file of their own so that no user sees their values. */
#include "interface.h"
#include "support.h"

#include <errno.h>

#define WEAK __attribute__((weak))

/* The compiler defines these when it has something to say. */
WEAK const uint64_t __llvm_profile_raw_version = 0;
WEAK const char __llvm_profile_filename[] = "";
intptr_t pk_rt_no_bias;
extern intptr_t __llvm_profile_counter_bias __attribute__((alias("pk_rt_no_bias")));
extern intptr_t __llvm_profile_bitmap_bias __attribute__((alias("pk_rt_no_bias")));

/* With --coverage, LLVM's gcov writer is linked too, and brings its own copy of these three. */
static unsigned directory_mode = 0755;

WEAK void __llvm_profile_set_dir_mode(unsigned mode) {
    directory_mode = mode;
}

WEAK unsigned __llvm_profile_get_dir_mode(void) {
    return directory_mode;
}

WEAK void __llvm_profile_recursive_mkdir(char *path) {
    int saved_errno = errno;
    pk_rt_make_parents(path);
    errno = saved_errno;
}
