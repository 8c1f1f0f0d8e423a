/* The heaps of macOS and Windows are used as they come. The static Linux program has its own, in os/musl. */
#include "os/memory.h"

#ifndef __linux__
void *pk_os_prepare_heap(void) {
    return NULL;
}
#endif
