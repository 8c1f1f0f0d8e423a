/* See files.h. */
#include "files.h"

#include "core/interface.h"
#include "sparse.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

/* With --coverage, LLVM's gcov writer is linked too, and brings its own copy of these three. */
#define WEAK __attribute__((weak))
static unsigned directory_mode = 0755;

WEAK void __llvm_profile_set_dir_mode(unsigned mode) {
    directory_mode = mode;
}

WEAK unsigned __llvm_profile_get_dir_mode(void) {
    return directory_mode;
}

void pk_rt_make_parents(char *path) {
    for (char *slash = *path ? strchr(path + 1, '/') : NULL; slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat made;
        bool is_new =
            pk_rt_sys_mkdir(path, __llvm_profile_get_dir_mode()) == 0 && pk_rt_sys_stat(path, &made) == 0;
        if (is_new && (made.st_mode & S_IRWXU) != S_IRWXU) pk_rt_sys_chmod(path, made.st_mode | S_IRWXU);
        *slash = '/';
    }
}

WEAK void __llvm_profile_recursive_mkdir(char *path) {
    int saved_errno = errno;
    pk_rt_make_parents(path);
    errno = saved_errno;
}

static bool creates(int flags) {
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

/* A named pipe waits for its reader, and the program's own signals may come meanwhile. */
static int open_patiently(const char *path, int flags) {
    int fd;
    do fd = pk_rt_sys_open(path, flags | O_CLOEXEC | O_NOCTTY, creates(flags) ? 0666 : 0);
    while (fd < 0 && errno == EINTR);
    return fd;
}

static void undo_umask(int fd) {
    const mode_t needed = S_IRUSR | S_IWUSR;
    struct stat file;
    if (pk_rt_sys_fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (file.st_mode & needed) != needed)
        pk_rt_sys_fchmod(fd, file.st_mode | needed);
}

int pk_rt_open(const char *path, int flags) {
    int fd = open_patiently(path, flags);
    if (fd < 0 && errno == ENOENT && creates(flags)) {
        char *copy = memmove(pk_rt_scratch_path, path, strlen(path) + 1);
        pk_rt_make_parents(copy);
        fd = open_patiently(path, flags);
    }
    // Only a lease gives this error, and `merge --watch` holds one for a moment.
    if (fd < 0 && errno == EWOULDBLOCK) fd = open_patiently(path, flags & ~O_NONBLOCK);
    if (fd >= 0 && creates(flags)) undo_umask(fd);
    if (fd < 0 || fd > STDERR_FILENO) return fd;
    int moved = pk_rt_sys_dup(fd, STDERR_FILENO + 1);
    if (pk_rt_sys_is_refusal(moved)) return fd;
    pk_rt_sys_close(fd);
    return moved;
}

int pk_rt_open_unnamed(const char *path) {
    const char *slash = strrchr(path, '/');
    size_t length = slash ? (size_t)(slash + 1 - path) : 0;
    if (!path[length]) return -1;
    char *directory = memcpy(pk_rt_scratch_path, path, length);
    memcpy(directory + length, ".", sizeof ".");
    return pk_rt_open(directory, O_RDWR | O_TMPFILE);
}

/* The quicker way needs Linux 6.10, or privileges. */
bool pk_rt_give_name(int fd, const char *path) {
    if (pk_rt_sys_link(fd, "", path) == 0) return true;
    if (errno == EEXIST) return false;
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", fd);
    return pk_rt_sys_link(AT_FDCWD, unnamed, path) == 0;
}

bool pk_rt_exists(const char *path) {
    struct stat file;
    return pk_rt_sys_stat(path, &file) == 0;
}

bool pk_rt_can_open(const char *path, int flags) {
    int fd = pk_rt_open(path, flags);
    if (fd >= 0) pk_rt_sys_close(fd);
    return fd >= 0;
}

bool pk_rt_names_file(const char *path, const struct stat *file) {
    struct stat named;
    if (pk_rt_sys_stat(path, &named) != 0) return errno != ENOENT && errno != ENOTDIR;
    return named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

bool pk_rt_may_write_up_to(uint64_t size) {
    struct rlimit limit;
    if (pk_rt_sys_file_size_limit(&limit) != 0 || size <= limit.rlim_cur) return true;
    errno = EFBIG;
    return false;
}

static bool write_all(int fd, const uint8_t *bytes, size_t size, const uint64_t *offset) {
    for (size_t done = 0; done < size;) {
        ssize_t n = offset ? pk_rt_sys_pwrite(fd, bytes + done, size - done, *offset + done)
                           : pk_rt_sys_write(fd, bytes + done, size - done);
        if (n < 0 && errno == EINTR) continue;
        if (n <= 0) return false;
        done += (size_t)n;
    }
    return true;
}

bool pk_rt_write_at(int fd, const void *bytes, size_t size, uint64_t offset) {
    return write_all(fd, bytes, size, &offset);
}

void pk_rt_cut(int fd, uint64_t size) {
    int saved_errno = errno;
    if (pk_rt_sys_ftruncate(fd, size) != 0) pk_rt_note("cannot shorten a profile: %s", strerror(errno));
    errno = saved_errno;
}

static struct flock range_of(enum pk_rt_file_lock lock, short type) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = lock == PK_RT_IN_USE, .l_len = 1};
}

static int change_lock(int fd, enum pk_rt_file_lock lock, short type) {
    struct flock range = range_of(lock, type);
    return pk_rt_sys_lock(fd, lock == PK_RT_APPENDING_AS_PROCESS ? F_SETLK : F_OFD_SETLK, &range);
}

bool pk_rt_try_file_lock(int fd, enum pk_rt_file_lock lock) {
    if (change_lock(fd, lock, F_WRLCK) == 0) return true;
    if (errno == EACCES) errno = EAGAIN;
    return false;
}

/* A program may lock its profile around a write. That keeps others out just as well. */
static bool is_locked_by_host(int fd, enum pk_rt_file_lock lock) {
    struct flock range = range_of(lock, F_WRLCK);
    return pk_rt_sys_lock(fd, F_OFD_GETLK, &range) == 0 && range.l_pid == pk_rt_sys_getpid();
}

/* Polls, so that a stopped process cannot hang the others for good. A file that grows shows that the holder
 * is at work, however long the queue is. */
bool pk_rt_wait_for_file_lock(int fd, enum pk_rt_file_lock lock) {
    enum {
        LONGEST_NAP_US = 32768,
        PATIENCE_US = 10 * 1000 * 1000
    };
    off_t last_size = 0;
    for (unsigned nap = 32, waited = 0; !pk_rt_try_file_lock(fd, lock); waited += nap) {
        if (errno != EAGAIN) return false;
        if (!waited && is_locked_by_host(fd, lock)) return true;
        if (waited > PATIENCE_US) {
            struct stat file;
            if (pk_rt_sys_fstat(fd, &file) != 0 || file.st_size == last_size) return false;
            last_size = file.st_size;
            waited = 0;
        }
        if (nap < LONGEST_NAP_US) nap *= 2;
        pk_rt_sys_sleep(nap);
    }
    return true;
}

void pk_rt_unlock_file(int fd, enum pk_rt_file_lock lock) {
    int saved_errno = errno;
    change_lock(fd, lock, F_UNLCK);
    errno = saved_errno;
}

static bool write_around_zeros(int fd, const uint8_t *bytes, size_t size, uint64_t offset) {
    enum {
        BLOCK_SIZE = 4096
    };
    size_t done = 0;
    for (size_t at = pk_rt_round_up(offset, BLOCK_SIZE) - offset; at + BLOCK_SIZE <= size; at += BLOCK_SIZE) {
        if (!pk_rt_is_blank(bytes + at, BLOCK_SIZE, 0)) continue;
        if (!pk_rt_write_at(fd, bytes + done, at - done, offset + done)) return false;
        done = at + BLOCK_SIZE;
    }
    return pk_rt_write_at(fd, bytes + done, size - done, offset + done);
}

static bool write_out(const struct pk_rt_file_sink *sink, const uint8_t *bytes, size_t size,
                      uint64_t position) {
    if (sink->file) return fwrite(bytes, 1, size, sink->file) == size;
    if (sink->is_stream) return write_all(sink->fd, bytes, size, NULL);
    if (sink->skips_zeros) return write_around_zeros(sink->fd, bytes, size, sink->offset + position);
    return pk_rt_write_at(sink->fd, bytes, size, sink->offset + position);
}

static uint8_t buffer[64 * 1024];

bool pk_rt_sink_flush(struct pk_rt_file_sink *sink) {
    if (!sink->sink.failed)
        sink->sink.failed =
            !write_out(sink, buffer, sink->n_buffered, sink->sink.position - sink->n_buffered);
    sink->n_buffered = 0;
    return !sink->sink.failed;
}

static void put_in_file(struct pk_rt_sink *base, const uint8_t *bytes, size_t size) {
    struct pk_rt_file_sink *sink = (struct pk_rt_file_sink *)base;
    enum {
        WORTH_A_CALL = 8192 // rather than a fault for each page of the buffer
    };
    bool is_direct = size >= WORTH_A_CALL;
    if ((is_direct || size > sizeof buffer - sink->n_buffered) && !pk_rt_sink_flush(sink)) return;
    if (is_direct) {
        base->failed = !write_out(sink, bytes, size, base->position);
        return;
    }
    memcpy(buffer + sink->n_buffered, bytes, size);
    sink->n_buffered += size;
}

struct pk_rt_file_sink pk_rt_file_sink(int fd, uint64_t offset) {
    return (struct pk_rt_file_sink){.sink.put = put_in_file, .fd = fd, .offset = offset};
}

void pk_rt_sink_to_comparison(struct pk_rt_sink *sink, const uint8_t *bytes, size_t size) {
    sink->failed |= memcmp(sink->memory + sink->position, bytes, size) != 0;
}
