/* What the caller gives a heap profile, besides the public options. */
#ifndef PK_MEMPROF_SETUP_H
#define PK_MEMPROF_SETUP_H

#include "profkit/base.h"

/* The compiler's rule for cold and hot allocations. */
struct pk_heap_thresholds {
    double cold_density; /* accesses for each byte and second */
    unsigned cold_lifetime_seconds, hot_density;
    bool finds_hot;
};

#define PK_HEAP_DEFAULT_THRESHOLDS {.cold_density = 0.05, .cold_lifetime_seconds = 200, .hot_density = 1000}

/* A place in the source. */
struct pk_heap_place {
    struct pk_str function;       /* its linkage name, which stays at this address until `close` */
    uint32_t line_offset, column; /* the line counts from the function's first */
};

/* The program that wrote the raw profiles. They hold only addresses, and this folder cannot read programs. */
struct pk_heap_binary {
    const char *path;
    struct pk_str build_id;
    bool has_fixed_address;
    /* Gives the place of the call at a link-time address, and then those that it is inlined into. They are
     * valid until the next call. There are none for an address that is to be left out of its stacks. */
    bool (*look_up)(void *context, uint64_t address, const struct pk_heap_place **places, size_t *n_places,
                    struct pk_error *err);
    void (*close)(void *context);
    void *context;
};

#endif
