#include "base/read_ahead.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/num.h"

enum {
    INPUTS_PER_CHECK = 32,
    INPUTS_AHEAD = 128,
    MAX_FILE_BYTES = 512 << 10, // a larger file is better left to the kernel, which then uses large pages
};

static void request(const char *path) {
    struct stat status;
    // Opening a named pipe and closing it again would lose what its writer sends.
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_BYTES) return;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) return;
    posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
    close(fd);
}

void pk_read_ahead(struct pk_read_ahead *ahead, size_t index) {
    struct rusage usage;
    if (index % INPUTS_PER_CHECK != 1 || getrusage(RUSAGE_SELF, &usage) != 0) return;
    pthread_mutex_lock(&ahead->lock);
    bool is_cold = usage.ru_inblock > ahead->n_blocks_read;
    ahead->n_blocks_read = usage.ru_inblock;
    size_t first = PK_MAX(ahead->n_requested, index + 1);
    size_t end = is_cold ? PK_MIN(index + INPUTS_AHEAD, ahead->n_inputs) : 0;
    ahead->n_requested = PK_MAX(first, end);
    pthread_mutex_unlock(&ahead->lock);
    for (size_t i = first; i < end; i++) request(ahead->inputs[i].path);
}
