#include "base/read_ahead.h"

#include "base/num.h"
#include "os/file.h"

enum {
    INPUTS_PER_CHECK = 32,
    INPUTS_AHEAD = 128,
    MAX_FILE_BYTES = 512 << 10, // a larger file is better left to the kernel, which then uses large pages
};

void pk_read_ahead(struct pk_read_ahead *ahead, size_t index) {
    if (index % INPUTS_PER_CHECK != 1) return;
    uint64_t n_disk_reads = pk_os_disk_reads();
    pk_os_lock(&ahead->lock);
    bool is_cold = n_disk_reads > ahead->n_disk_reads;
    ahead->n_disk_reads = n_disk_reads;
    size_t first = PK_MAX(ahead->n_requested, index + 1);
    size_t end = is_cold ? PK_MIN(index + INPUTS_AHEAD, ahead->n_inputs) : 0;
    ahead->n_requested = PK_MAX(first, end);
    pk_os_unlock(&ahead->lock);
    for (size_t i = first; i < end; i++) pk_os_prefetch(ahead->inputs[i].path, MAX_FILE_BYTES);
}
