/* Large blocks of memory, and files mapped into memory. */
#ifndef PK_OS_MEMORY_H
#define PK_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PK_HUGE_PAGE_BYTES ((size_t)2 << 20)

/* A zeroed block, or NULL. A page fault costs about as much as copying the page, so a large block asks for
 * huge pages: use this for memory that will be filled. Free it with the same size; freeing NULL is harmless.
 */
void *pk_pages_alloc(size_t size);
void pk_pages_free(void *block, size_t size);

/* Tunes malloc for the whole process, so only the command line calls it, before its first allocation. Returns
 * NULL, or a block to free when the program ends. */
void *pk_os_prepare_heap(void);

/* The machine's memory, or 0 if that is not known. */
uint64_t pk_os_memory_bytes(void);

/* Maps `size` bytes of a file, from any offset, for reading. Returns NULL and sets errno on failure. If the
 * file shrinks meanwhile, touching the lost part kills the process, so prefer pk_input for files that change.
 */
const void *pk_os_map(int fd, uint64_t offset, size_t size);
/* Takes what pk_os_map returned, and the same size. Unmapping NULL is harmless. */
void pk_os_unmap(const void *bytes, size_t size);

#endif
