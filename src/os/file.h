/* Files, by path and by descriptor.
 *
 * Like all of os/, a function that takes no pk_error returns false or -1 and sets errno, which pk_fail_errno
 * turns into an error. Calls are tried again after a signal. A descriptor is an int, and -1 is none. */
#ifndef PK_OS_FILE_H
#define PK_OS_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PK_OS_STDIN,
    PK_OS_STDOUT,
    PK_OS_STDERR,
};

/* Room for any path that the system accepts, with its NUL. */
#define PK_OS_PATH_BYTES 4096

enum pk_os_kind {
    PK_OS_REGULAR,
    PK_OS_DIRECTORY,
    PK_OS_DEVICE,
    PK_OS_PIPE, /* or a socket */
};

/* The same for every name of one file. */
struct pk_os_identity {
    uint64_t device, inode;
};

struct pk_os_status {
    enum pk_os_kind kind;
    struct pk_os_identity identity;
    uint64_t size_bytes;
    int64_t changed_ns;  /* when its content or attributes last changed, since 1970 */
    int64_t modified_ns; /* the time that `ls -l` shows, which anyone can set */
};

static inline bool pk_os_same_file(struct pk_os_identity a, struct pk_os_identity b) {
    return a.device == b.device && a.inode == b.inode;
}

/* Follows symbolic links. */
bool pk_os_status(const char *path, struct pk_os_status *status);
bool pk_os_status_of(int fd, struct pk_os_status *status);
bool pk_os_exists(const char *path);
/* Writes the absolute path, without symbolic links, of a file that exists. */
bool pk_os_real_path(const char *path, char real[PK_OS_PATH_BYTES]);
/* Writes the working directory as the shell and compilers name it, which may be through symbolic links. */
bool pk_os_current_directory(char path[PK_OS_PATH_BYTES]);
/* Writes the real path of the running program. */
bool pk_os_own_path(char path[PK_OS_PATH_BYTES]);

enum pk_os_access {
    PK_OS_READ,
    PK_OS_PEEK,           /* for reading, but never waits for a pipe's writer or another process's lease */
    PK_OS_OVERWRITE,      /* creates the file if need be, and keeps what it holds */
    PK_OS_TRUNCATE,       /* creates or empties the file */
    PK_OS_HOLD_DIRECTORY, /* to lock, sync or identify a directory */
};

/* Child processes do not inherit the descriptor, and it never takes the number of a closed standard stream.
 */
int pk_os_open(const char *path, enum pk_os_access access);
/* Opens for reading, with "-" as standard input. */
int pk_os_open_input(const char *path);
/* Closing -1 is harmless. It keeps errno unless it fails, as it may after writes to a network file system. */
bool pk_os_close(int fd);

/* These return how many bytes they read, which may be fewer than `size`, and 0 at the end of the file. */
int64_t pk_os_read(int fd, void *bytes, size_t size);
int64_t pk_os_read_at(int fd, void *bytes, size_t size, uint64_t offset);
bool pk_os_write_all(int fd, const void *bytes, size_t size);
/* Whether the next pk_os_read starts at offset 0. False for a pipe. */
bool pk_os_is_at_start(int fd);
bool pk_os_seek_to_end(int fd);

/* Returns once the file's content, or the names in a directory, would survive a power cut. */
bool pk_os_sync(int fd);
bool pk_os_sync_directory(const char *path);
/* Sets disk space aside for the first `size_bytes` of the file. */
bool pk_os_reserve(int fd, uint64_t size_bytes);

/* Replaces `to` if it exists. */
bool pk_os_rename(const char *from, const char *to);
/* Makes two files trade names in one step. Some file systems cannot. */
bool pk_os_exchange(const char *a, const char *b);
bool pk_os_remove(const char *path);

/* Advice: starts reading a regular file of at most `max_bytes` into the system's cache. */
void pk_os_prefetch(const char *path, uint64_t max_bytes);
/* Advice for a file that is being written, taken only on file systems where it is known to save time. The
 * first tells its final size. The second starts writing its first `size_bytes` to the disk, and is for a file
 * that will be renamed over another. */
void pk_os_expect_size(int fd, uint64_t size_bytes);
void pk_os_start_saving(int fd, uint64_t size_bytes);
/* A number that grows whenever this process has had to read from a disk. */
uint64_t pk_os_disk_reads(void);

#endif
