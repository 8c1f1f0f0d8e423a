/* In a virtual machine a page fault takes several microseconds, which for a small merge is a quarter of its
 * time. So the heap uses huge pages, and keeps freed memory for reuse. Its start has small pages, as a tiny
 * job should not pay for clearing a huge one. All of this is only advice: nothing depends on its success. */
#include "cli/heap.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/num.h"
#include "base/pages.h"

#if defined(__GLIBC__) && !defined(PK_SANITIZED)
#include <malloc.h>

enum {
    SMALL_PAGES_BYTES = 256 << 10,
    HUGE_PAGES_BYTES = 32 << 20,
    OWN_MAPPING_BYTES = 4 << 20, // from here on, growing by mremap saves more than reuse does
};

void cli_prepare_heap(void) {
    uintptr_t start = (uintptr_t)sbrk(0);
    uintptr_t huge_start = pk_round_up(start + SMALL_PAGES_BYTES, PK_HUGE_PAGE_BYTES);
    if (brk((void *)(huge_start - SMALL_PAGES_BYTES)) != 0) return;
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_PAGES_BYTES);
    mallopt(M_TOP_PAD, SMALL_PAGES_BYTES + HUGE_PAGES_BYTES);
    void *volatile first = malloc(1); // makes the heap that large
    free(first);
    mallopt(M_TOP_PAD, SMALL_PAGES_BYTES);
    madvise((void *)huge_start, HUGE_PAGES_BYTES, MADV_HUGEPAGE);
}

#else

void cli_prepare_heap(void) {
}

#endif
