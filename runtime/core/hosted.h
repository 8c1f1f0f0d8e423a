/* The way from core/ to the rest of the runtime, which needs Linux.
 *
 * A program that defines __llvm_profile_runtime and calls only the functions in core/ does not link the rest.
 * Those functions then work on the sections directly. */
#ifndef PK_RT_CORE_HOSTED_H
#define PK_RT_CORE_HOSTED_H

#include "module.h"

#pragma GCC visibility push(hidden)

enum {
    PK_RT_COUNTERS,
    PK_RT_BITMAP,
    PK_RT_N_REGIONS
};

struct pk_rt_hosted {
    void (*start)(void);
    bool (*is_library)(void);
    uint64_t (*encode_address)(unsigned kind, uint64_t address);
    /* Where a program can read its own counts of that region, or NULL for the section itself. */
    uint8_t *(*expose)(size_t region);
    void (*reset)(void);
    uint64_t (*buffer_size)(void);
    int (*write_buffer)(uint8_t *buffer);
    int (*merge)(const uint8_t *profile, uint64_t size);
};

#ifndef PK_RT_DEFINES_HOSTED
extern const struct pk_rt_hosted pk_rt_hosted PK_RT_OPTIONAL;

static inline bool pk_rt_is_hosted(void) {
    return pk_rt_is_linked(&pk_rt_hosted);
}

/* Without a file to ask, the best guess is that one compiler has built the program and this code. */
static inline bool pk_rt_is_built_by_llvm_18(void) {
#if !__STDC_HOSTED__ && defined(__clang_major__)
    return __clang_major__ == 18;
#else
    return false;
#endif
}

/* For the functions that a program may call before any constructor has run. */
static inline const struct pk_rt_module *pk_rt_started_module(void) {
    if (pk_rt_module.format) return &pk_rt_module;
    if (pk_rt_is_hosted())
        pk_rt_hosted.start();
    else
        pk_rt_module_start(pk_rt_is_built_by_llvm_18);
    return &pk_rt_module;
}
#endif

/* Symbols by which to pull in the two files of public functions; see api.c. */
extern const char pk_rt_buffer_functions, pk_rt_section_functions;

#pragma GCC visibility pop
#endif
