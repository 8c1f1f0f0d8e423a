#include "os/pipe.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

int pk_os_descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0) return STDIN_FILENO;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0) continue;
        const char *digits = path + strlen(folders[i]);
        char *end;
        unsigned long fd = strtoul(digits, &end, 10);
        if (end > digits && !*end && fd <= INT_MAX) return (int)fd;
    }
    return -1;
}

int pk_os_open_scratch(void) {
    FILE *file = tmpfile();
    if (!file) return -1;
    int fd = fcntl(fileno(file), F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    fclose(file);
    return fd;
}

bool pk_os_replace_by_scratch(int fd, int scratch, struct pk_str content) {
    if (!pk_os_write_all(scratch, content.ptr, content.len)) return false;
    if (dup2(scratch, fd) != fd) return false;
    return lseek(fd, 0, SEEK_SET) == 0;
}
