#include "os/memory.h"

#include <stdlib.h>

#include "os/windows/win32.h"

enum {
    VIEW_ALIGNMENT_BYTES = 64 << 10
};

/* Large pages need a privilege that users lack, and the heap takes large blocks straight from the system. */
void *pk_pages_alloc(size_t size) {
    return calloc(1, size ? size : 1);
}

void pk_pages_free(void *block, size_t size) {
    (void)size;
    free(block);
}

uint64_t pk_os_memory_bytes(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    return GlobalMemoryStatusEx(&memory) ? memory.ullTotalPhys : 0;
}

const void *pk_os_map(int fd, uint64_t offset, size_t size) {
    size_t lead = offset % VIEW_ALIGNMENT_BYTES;
    uint64_t start = offset - lead;
    HANDLE mapping = CreateFileMappingW(pk_win32_handle(fd), NULL, PAGE_READONLY, 0, 0, NULL);
    const char *view = NULL;
    if (mapping)
        view = MapViewOfFile(mapping, FILE_MAP_READ, (DWORD)(start >> 32), (DWORD)start, lead + size);
    if (!view) pk_win32_fail();
    if (mapping) CloseHandle(mapping); // the view keeps it alive
    return view ? view + lead : NULL;
}

void pk_os_unmap(const void *bytes, size_t size) {
    (void)size;
    if (bytes) UnmapViewOfFile((const char *)bytes - (uintptr_t)bytes % VIEW_ALIGNMENT_BYTES);
}
