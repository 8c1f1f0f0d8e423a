/* Finding which part of their sorted order many strings are in, without sorting them. */
#ifndef PK_BASE_DIVIDE_H
#define PK_BASE_DIVIDE_H

#include "profkit/base.h"

enum {
    PK_MAX_DIVIDING_RANKS = 32
};

/* Gives the result of pk_divide_strings. False when memory is out. */
bool pk_divide_many_strings(const struct pk_str *strings, size_t n, const size_t *ranks, size_t n_ranks,
                            uint8_t *parts, unsigned n_threads);

#endif
