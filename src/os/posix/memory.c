#include "os/memory.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/num.h"

static size_t page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

uint64_t pk_os_memory_bytes(void) {
    long n_pages = sysconf(_SC_PHYS_PAGES);
    return n_pages > 0 ? (uint64_t)n_pages * page_bytes() : 0;
}

/* A mapping starts at a page boundary, so it may take in some bytes before `offset`. */
const void *pk_os_map(int fd, uint64_t offset, size_t size) {
    size_t lead = offset % page_bytes();
    const char *mapping = mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, fd, (off_t)(offset - lead));
    return mapping == MAP_FAILED ? NULL : mapping + lead;
}

void pk_os_unmap(const void *bytes, size_t size) {
    if (!bytes) return;
    size_t lead = (uintptr_t)bytes % page_bytes();
    munmap((char *)bytes - lead, lead + size);
}

/* Sanitizers see only what comes from malloc. */
#if defined(MADV_HUGEPAGE) && !defined(PK_SANITIZED)

void *pk_pages_alloc(size_t size) {
    if (size < PK_HUGE_PAGE_BYTES) return calloc(1, size ? size : 1);
    if (size > SIZE_MAX / 2) return NULL;
    size = pk_round_up(size, page_bytes());
    char *mapping =
        mmap(NULL, size + PK_HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    size_t lead = -(uintptr_t)mapping & (PK_HUGE_PAGE_BYTES - 1);
    if (lead) munmap(mapping, lead);
    munmap(mapping + lead + size, PK_HUGE_PAGE_BYTES - lead);
    madvise(mapping + lead, size, MADV_HUGEPAGE); // only advice: small pages work too
    return mapping + lead;
}

void pk_pages_free(void *block, size_t size) {
    if (size < PK_HUGE_PAGE_BYTES)
        free(block);
    else if (block)
        munmap(block, size);
}

#else

void *pk_pages_alloc(size_t size) {
    return calloc(1, size ? size : 1);
}

void pk_pages_free(void *block, size_t size) {
    (void)size;
    free(block);
}

#endif
