/* In a virtual machine a page fault takes several microseconds, which for a small merge is a quarter of its
 * time. So the heap uses huge pages, and keeps freed memory for reuse. All of this is only advice: nothing
 * depends on its success. */
#include <stdlib.h>
#include <sys/mman.h>

#include "base/num.h"
#include "os/memory.h"
#include "os/thread.h"

#if defined(__GLIBC__) && !defined(PK_SANITIZED)
#include <malloc.h>

enum {
    SMALL_PAGES_BYTES = 256 << 10, // a tiny job should not pay for clearing a huge page
    HUGE_PAGES_BYTES = 32 << 20,
    OWN_MAPPING_BYTES = 4 << 20, // from here on, growing by mremap saves more than reuse does
    /* Only the first arena has huge pages, and the others grow a system call at a time. But an arena has one
     * lock. */
    PROCESSORS_PER_ARENA = 4,
};

void *pk_os_prepare_heap(void) {
    mallopt(M_ARENA_MAX, (int)(pk_os_processor_count() + PROCESSORS_PER_ARENA - 1) / PROCESSORS_PER_ARENA);
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_PAGES_BYTES);
    mallopt(M_TOP_PAD, SMALL_PAGES_BYTES + PK_HUGE_PAGE_BYTES + HUGE_PAGES_BYTES);
    char *first = malloc(1); // makes the heap that large
    mallopt(M_TOP_PAD, SMALL_PAGES_BYTES);
    if (!first) return NULL;
    // The heap starts at a random address. A block that is never touched takes up what is too much of the way
    // to the first huge page.
    uintptr_t huge_start = pk_round_up((uintptr_t)first + SMALL_PAGES_BYTES, PK_HUGE_PAGE_BYTES);
    size_t spacer_bytes = huge_start - SMALL_PAGES_BYTES - (uintptr_t)first;
    madvise((void *)huge_start, HUGE_PAGES_BYTES, MADV_HUGEPAGE);
    char *spacer = realloc(first, spacer_bytes + 1);
    return spacer ? spacer : first;
}

#else

void *pk_os_prepare_heap(void) {
    return NULL;
}

#endif
