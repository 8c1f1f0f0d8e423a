/* A private copy of a stopped thread's memory, fetched a page at a time. Writes change only the copy. */
#ifndef PK_RECORD_SHADOW_H
#define PK_RECORD_SHADOW_H

#include <sys/types.h>

#include "base/num.h"

enum {
    PK_SHADOW_PAGE_BYTES = 4096,
    PK_SHADOW_MAX_PAGES = 512, /* bounds the time that one sample takes */
    PK_SHADOW_SLOTS = 2 * PK_SHADOW_MAX_PAGES,
};

struct pk_shadow {
    pid_t tid;
    size_t n_pages;
    uint16_t slots[PK_SHADOW_SLOTS]; /* a hash table of positions in the arrays below, plus one */
    uint64_t page_numbers[PK_SHADOW_MAX_PAGES];
    uint8_t pages[PK_SHADOW_MAX_PAGES][PK_SHADOW_PAGE_BYTES];
};

/* Forgets all pages. */
void pk_shadow_start(struct pk_shadow *shadow, pid_t tid);
/* False if the thread cannot read there either, or too many pages are held. */
bool pk_shadow_read(struct pk_shadow *shadow, uint64_t address, void *to, size_t size);
bool pk_shadow_write(struct pk_shadow *shadow, uint64_t address, const void *from, size_t size);

/* Follows frame pointers to the return addresses, innermost first. Returns how many it found. */
size_t pk_shadow_walk_frames(struct pk_shadow *shadow, uint64_t rbp, uint64_t rsp, uint64_t *frames,
                             size_t limit);

#endif
