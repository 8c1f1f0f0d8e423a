/* Stable sorts for large inputs, where qsort's calls would dominate. They fail only when memory is out. */
#ifndef PK_BASE_SORT_H
#define PK_BASE_SORT_H

#include "profkit/base.h"

struct pk_keyed {
    uint64_t key, value;
};

/* By rising key. */
bool pk_sort_keyed(struct pk_keyed *items, size_t n);
/* The index of the first of the sorted items whose key is not below `key`, or `n`. */
size_t pk_keyed_seek(const struct pk_keyed *items, size_t n, uint64_t key);

/* Fills `order` with the indexes of `strings`, in bytewise order of the strings. */
bool pk_sort_strings(const struct pk_str *strings, size_t n, uint32_t *order);

/* Cuts that order at each of the rising `ranks`, and says which part each string is in, counting from 0. It
 * sorts only as far as it must, on one thread. base/divide.h is faster for many strings. */
bool pk_divide_strings(const struct pk_str *strings, size_t n, const size_t *ranks, size_t n_ranks,
                       uint8_t *parts);

#endif
