/* Large blocks of memory. A page fault costs about as much as copying the page, so blocks that will be filled
 * ask for huge pages. */
#ifndef PK_BASE_PAGES_H
#define PK_BASE_PAGES_H

#include <stddef.h>

#define PK_HUGE_PAGE_BYTES ((size_t)2 << 20)

/* Zeroed, or NULL. Free it with the same size; freeing NULL is harmless. */
void *pk_pages_alloc(size_t size);
void pk_pages_free(void *block, size_t size);

#endif
