#include "os/copy.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "os/clock.h"
#include "os/file.h"

enum {
    CHUNK_BYTES = 1 << 16
};

static bool copy_open_file(int from, int to) {
    struct stat status;
    if (fstat(from, &status) != 0 || fchmod(to, status.st_mode & 0777) != 0) return false;
    for (char chunk[CHUNK_BYTES];;) {
        int64_t n_read = pk_os_read(from, chunk, sizeof chunk);
        if (n_read <= 0) return n_read == 0;
        if (!pk_os_write_all(to, chunk, (size_t)n_read)) return false;
    }
}

bool pk_os_copy_file(const char *from, const char *to) {
    int input = pk_os_open(from, PK_OS_READ);
    if (input < 0) return false;
    int output = pk_os_open(to, PK_OS_TRUNCATE);
    bool ok = output >= 0 && copy_open_file(input, output);
    pk_os_close(input);
    return pk_os_close(output) && ok;
}

bool pk_os_set_modified(const char *path, int64_t modified_ns) {
    struct timespec times[2] = {
        {.tv_nsec = UTIME_OMIT},
        {.tv_sec = modified_ns / PK_NS_PER_SECOND, .tv_nsec = modified_ns % PK_NS_PER_SECOND},
    };
    return utimensat(AT_FDCWD, path, times, 0) == 0;
}
