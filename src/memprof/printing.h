/* Prints the functions of a heap profile, on several threads, and leaves their looks to a style. Most of the
 * text is frames, and they repeat, so each one's text is made once. */
#ifndef PK_MEMPROF_PRINTING_H
#define PK_MEMPROF_PRINTING_H

#include "base/buffer.h"
#include "memprof/model.h"

struct pk_heap_printer {
    const pk_memprof *profile;
    struct pk_buffer *out;
    const char *frame_texts;
    const size_t *frame_starts; /* by frame number, and then the end */
};

struct pk_heap_style {
    void (*frame)(struct pk_buffer *out, const pk_memprof *profile, struct pk_heap_frame frame);
    /* What comes before a function's allocations, each of those, and what comes after. */
    void (*head)(const struct pk_heap_printer *p, const struct pk_heap_function *function);
    void (*allocation)(const struct pk_heap_printer *p, const struct pk_heap_allocation *allocation);
    void (*calls)(const struct pk_heap_printer *p, const struct pk_heap_function *function);
};

static inline void pk_heap_print_frame(const struct pk_heap_printer *p, uint32_t number) {
    const size_t *start = &p->frame_starts[number];
    pk_put(p->out, p->frame_texts + start[0], start[1] - start[0]);
}

/* With the threads of the profile's options. False when memory is out. */
bool pk_heap_print_functions(struct pk_buffer *out, const pk_memprof *profile,
                             const struct pk_heap_style *style);

#endif
