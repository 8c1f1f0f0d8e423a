/* Looks for one string in many others. memmem would build its table anew for each, which takes longer than
 * searching a name. This is Horspool's method, on pairs of bytes. */
#ifndef PK_BASE_SEARCH_H
#define PK_BASE_SEARCH_H

#include "base/num.h"
#include "base/str.h"

enum {
    PK_SEARCH_PAIRS = 4096
};

struct pk_search {
    struct pk_str part;
    uint8_t shifts[PK_SEARCH_PAIRS]; /* how far to move when the window ends in a pair; 0 if the part may end
                                        there */
};

static inline size_t pk_search_pair(const char *last) {
    return ((size_t)(uint8_t)last[-1] << 5 ^ (uint8_t)last[0]) % PK_SEARCH_PAIRS;
}

static inline void pk_search_init(struct pk_search *search, struct pk_str part) {
    search->part = part;
    if (part.len < 2) return;
    memset(search->shifts, (int)PK_MIN(part.len - 1, UINT8_MAX), sizeof search->shifts);
    for (size_t i = 1; i < part.len; i++)
        search->shifts[pk_search_pair(part.ptr + i)] = (uint8_t)PK_MIN(part.len - 1 - i, UINT8_MAX);
}

static inline bool pk_search_finds(const struct pk_search *search, struct pk_str s) {
    struct pk_str part = search->part;
    if (part.len < 2) return pk_str_contains(s, part);
    for (size_t end = part.len; end <= s.len;) {
        size_t shift = search->shifts[pk_search_pair(s.ptr + end - 1)];
        if (shift == 0 && memcmp(s.ptr + end - part.len, part.ptr, part.len) == 0) return true;
        end += PK_MAX(shift, 1);
    }
    return false;
}

#endif
