/* The static program's malloc is mimalloc. Its first segment gets huge pages, for the reason that
 * glibc/heap.c gives. */
#include <mimalloc.h>
#include <sys/mman.h>

#include "base/num.h"
#include "os/memory.h"

enum {
    SEGMENT_BYTES = 32 << 20,    // mimalloc's unit, and its alignment
    SMALL_PAGES_BYTES = 2 << 20, // a tiny job should not pay for clearing a huge page
};

void *pk_os_prepare_heap(void) {
    char *mapping = mmap(NULL, 2 * SEGMENT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return NULL;
    char *segment = (char *)pk_round_up((uintptr_t)mapping, SEGMENT_BYTES);
    madvise(segment + SMALL_PAGES_BYTES, SEGMENT_BYTES - SMALL_PAGES_BYTES, MADV_HUGEPAGE);
    // "Large" keeps mimalloc from giving parts of it back, which would split the huge pages.
    bool is_committed = true, is_large = true, is_zero = true;
    mi_manage_os_memory(segment, SEGMENT_BYTES, is_committed, is_large, is_zero, -1);
    mi_option_set(mi_option_eager_commit_delay, 0);
    return NULL;
}
