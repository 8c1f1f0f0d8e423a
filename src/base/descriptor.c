#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static int duplicate(int fd) {
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int pk_open(const char *path, int flags) {
    int fd;
    do fd = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    while (fd < 0 && errno == EINTR);
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    int moved = duplicate(fd);
    close(fd);
    return moved;
}

int pk_open_input(const char *path) {
    return strcmp(path, "-") == 0 ? duplicate(STDIN_FILENO) : pk_open(path, O_RDONLY);
}

static bool is_worth_retrying(int fd, short awaited) {
    if (errno == EAGAIN && poll(&(struct pollfd){.fd = fd, .events = awaited}, 1, -1) >= 0) return true;
    return errno == EINTR;
}

ssize_t pk_read_some(int fd, void *bytes, size_t size) {
    ssize_t got;
    do got = read(fd, bytes, size);
    while (got < 0 && is_worth_retrying(fd, POLLIN));
    return got;
}

bool pk_write_all(int fd, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written < 0 && !is_worth_retrying(fd, POLLOUT)) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}
