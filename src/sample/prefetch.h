/* A walk over many functions mostly waits for memory, as each array is reached only through its function, and
 * each inlinee through an array. These ask for one step's memory while earlier functions are worked on. */
#ifndef PK_SAMPLE_PREFETCH_H
#define PK_SAMPLE_PREFETCH_H

#include "sample/model.h"

enum {
    PK_CACHE_LINE_BYTES = 64
};

/* gcc finds that a function which only prefetches has no effect, and drops calls to it unless they are
 * inlined. */
#define PK_PREFETCHER static PK_ALWAYS_INLINE void

PK_PREFETCHER pk_sample_prefetch_function(const pk_sample_function *function) {
    __builtin_prefetch(function);
    __builtin_prefetch((const char *)function + PK_CACHE_LINE_BYTES);
    __builtin_prefetch((const char *)(function + 1) - 1);
}

/* The start is enough: the processor follows on by itself. */
PK_PREFETCHER pk_sample_prefetch_list(struct pk_sample_entries list) {
    __builtin_prefetch(list.items);
    __builtin_prefetch((const void *)((uintptr_t)list.items + PK_CACHE_LINE_BYTES));
}

PK_PREFETCHER pk_sample_prefetch_lists(const pk_sample_function *function) {
    pk_sample_prefetch_list(function->lines);
    if (function->targets.count) pk_sample_prefetch_list(function->targets);
    if (function->inlinees.count) pk_sample_prefetch_list(function->inlinees);
}

/* Asks for the start of each list. It needs no test for an empty one, as a prefetch of NULL is harmless. */
PK_PREFETCHER pk_sample_prefetch_entries(const pk_sample_function *function) {
    uintptr_t lines = (uintptr_t)function->lines.items,
              size = function->lines.count * sizeof(struct pk_sample_entry);
#pragma GCC unroll 5
    for (uintptr_t at = 0; at <= 4 * PK_CACHE_LINE_BYTES; at += PK_CACHE_LINE_BYTES)
        __builtin_prefetch((const void *)(lines + PK_MIN(at, size)));
    pk_sample_prefetch_list(function->targets);
    pk_sample_prefetch_list(function->inlinees);
}

PK_PREFETCHER pk_sample_prefetch_inlinees(const pk_sample_function *function) {
    pk_sample_sort_lists(function);
    for (PK_SAMPLE_EACH(call, function->inlinees)) pk_sample_prefetch_function(call->inlinee);
}

PK_PREFETCHER pk_sample_prefetch_inlinee_lists(const pk_sample_function *function) {
    pk_sample_sort_lists(function);
    for (PK_SAMPLE_EACH(call, function->inlinees)) pk_sample_prefetch_lists(call->inlinee);
}

/* Takes each of the next four functions one step further. */
PK_PREFETCHER pk_sample_prefetch_next(const pk_sample_function *first, const pk_sample_function *second,
                                      const pk_sample_function *third, const pk_sample_function *fourth) {
    pk_sample_prefetch_function(fourth);
    pk_sample_prefetch_lists(third);
    pk_sample_prefetch_inlinees(second);
    pk_sample_prefetch_inlinee_lists(first);
}

#endif
