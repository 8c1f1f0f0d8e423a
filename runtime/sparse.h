/* Looking at large, mostly blank arrays without paying for a page fault on every page. In a short run,
 * page faults are nearly all that the runtime costs. */
#ifndef PK_RT_SPARSE_H
#define PK_RT_SPARSE_H

#include "support.h"

#pragma GCC visibility push(hidden)

/* The parts of an array that are not blank, packed together. */
struct pk_rt_sparse {
    struct pk_rt_line *lines;
    size_t n_lines;
};

/* The bytes that `lines` needs for an array of `size` bytes. */
size_t pk_rt_sparse_room(size_t size);
/* Fills it from a mapping. It writes only what has changed; see PK_RT_UPDATE. */
void pk_rt_sparse_pack(struct pk_rt_sparse *sparse, const uint8_t *pages, size_t size, uint8_t blank);
/* Empties it into a zeroed array, each byte XORed with `blank`. */
void pk_rt_sparse_unpack(struct pk_rt_sparse *sparse, uint8_t *array, size_t size, uint8_t blank);

/* An offset before which nothing has been written to a private mapping that starts on a page boundary. */
size_t pk_rt_first_touched(const uint8_t *start, size_t size);

static inline bool pk_rt_is_blank(const uint8_t *bytes, size_t size, uint8_t blank) {
    return bytes[0] == blank && memcmp(bytes, bytes + 1, size - 1) == 0;
}

#pragma GCC visibility pop
#endif
