/* Sharing files between processes and modules.
 *
 * A file is a run of segments, each counted into by one process at a time, in place. There is no merge
 * at exit to wait for or to tear. A process takes the first free segment with its signature, in the first
 * file of the pool that has one. Failing that it adds a file, or, if the name allows no more, a segment.
 *
 * The locks are open file description locks. A mapping keeps its description open, so they outlive the
 * descriptor and end exactly when the process unmaps the file, execs or dies:
 *
 *     byte 0             held briefly, to walk the segments or change the file's length
 *     byte offset + 1    held while counting into the segment at that offset */
#include "pool.h"

#include "sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

enum outcome {
    CLAIMED,
    UNAVAILABLE,
    RETRY,
    DAMAGED,
    FAILED
};

struct request {
    struct pk_rt_claim *claim;     /* its path and slot say which file */
    const struct pk_rt_name *name; /* NULL to stay in that file */
    pk_rt_demand *demand;
    uint64_t first_offset;
    bool may_append; /* to a file that is not empty */
};

/* A length of 0 reaches to the end of all files. */
static bool set_lock(int fd, short type, uint64_t start, uint64_t length) {
    struct flock lock = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)start, .l_len = (off_t)length};
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

static bool is_contention(void) {
    return errno == EAGAIN || errno == EACCES;
}

/* Polls, so that a stopped process cannot hang the others for good. */
static bool lock_structure(int fd, bool wait) {
    enum {
        LONGEST_NAP_US = 4096,
        PATIENCE_US = 10 * 1000 * 1000
    };
    for (long nap = 32, waited = 0; !set_lock(fd, F_WRLCK, 0, 1); waited += nap) {
        if (!wait || !is_contention() || waited > PATIENCE_US) return false;
        if (nap < LONGEST_NAP_US) nap *= 2;
        nanosleep(&(struct timespec){.tv_nsec = nap * 1000}, NULL);
    }
    return true;
}

static void unlock_structure(int fd) {
    set_lock(fd, F_UNLCK, 0, 1);
}

static bool lock_segment(int fd, uint64_t offset) {
    return set_lock(fd, F_WRLCK, offset + 1, 1);
}

static void cut(int fd, uint64_t size) {
    int saved_errno = errno;
    if (ftruncate(fd, (off_t)size) != 0) pk_rt_note("cannot shorten a profile: %s", strerror(errno));
    errno = saved_errno;
}

static bool map_segment(struct pk_rt_claim *claim, uint64_t offset, uint64_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, claim->fd, (off_t)offset);
    if (start == MAP_FAILED) return false;
    claim->view = (struct pk_rt_view){start, size};
    claim->offset = offset;
    return true;
}

static void unmap_segment(struct pk_rt_claim *claim) {
    pk_rt_pages_free(claim->view.start, claim->view.size);
    claim->view = (struct pk_rt_view){0};
}

static enum outcome append_segment(const struct request *request, uint64_t file_size) {
    struct pk_rt_claim *claim = request->claim;
    uint64_t offset = pk_rt_round_up(file_size, pk_rt_page_size());
    // A file that was cut short may leave its old users' locks in the way.
    if (!lock_segment(claim->fd, offset)) return is_contention() ? DAMAGED : FAILED;
    uint64_t size = pk_rt_segment_create(claim->fd, offset, request->demand);
    claim->is_fresh = size && map_segment(claim, offset, size);
    if (claim->is_fresh) return CLAIMED;
    cut(claim->fd, file_size);
    return FAILED;
}

static enum outcome reuse_segment(struct pk_rt_claim *claim, const struct stat *file, uint64_t offset,
                                  uint64_t size) {
    enum {
        STAT_BLOCK_SIZE = 512
    };
    if (offset % pk_rt_page_size() || !lock_segment(claim->fd, offset)) return UNAVAILABLE;
    bool may_have_holes = file->st_blocks * STAT_BLOCK_SIZE < file->st_size; // as after a sparse copy
    if (may_have_holes && !pk_rt_segment_reserve(claim->fd, offset, size)) return FAILED;
    if (!map_segment(claim, offset, size)) return FAILED;
    if (pk_rt_segment_open(claim->view, file)) return CLAIMED;
    unmap_segment(claim);
    return DAMAGED;
}

/* Looks through a file's profiles. Sets `*end` to where its useful part ends. */
static enum outcome search(const struct request *request, const struct stat *file, const uint8_t *bytes,
                           uint64_t *end) {
    // A temporal profile is one run's trace, so runs cannot share it.
    bool may_reuse = !(pk_rt_module.version_word & PK_RT_TEMPORAL);
    uint64_t file_size = (uint64_t)file->st_size;
    for (uint64_t at = 0; at < file_size;) {
        struct pk_rt_profile profile;
        if (!pk_rt_profile_parse(&profile, bytes + at, file_size - at)) return DAMAGED;
        const struct pk_rt_note *note = pk_rt_segment_note(&profile);
        uint64_t size = note ? note->size : pk_rt_profile_end(&profile, file_size - at);
        if (size < profile.values_at || size > file_size - at) return DAMAGED;
        if (may_reuse && note && note->signature == pk_rt_image_signature() && at >= request->first_offset) {
            enum outcome outcome = reuse_segment(request->claim, file, at, size);
            if (outcome != UNAVAILABLE) return outcome;
        }
        // An empty profile is what a process leaves if it is killed while adding a segment.
        bool is_empty = !profile.n_records && !profile.counters_size;
        if (!is_empty) *end = at + size;
        for (at += size; at < file_size && !bytes[at];) at++;
    }
    return UNAVAILABLE;
}

static bool names_file(const char *path, dev_t device, ino_t inode) {
    struct stat named;
    if (stat(path, &named) != 0) return errno != ENOENT && errno != ENOTDIR;
    return named.st_dev == device && named.st_ino == inode;
}

/* With the structure locked. */
static enum outcome claim_in_open_file(const struct request *request) {
    struct pk_rt_claim *claim = request->claim;
    struct stat file;
    if (fstat(claim->fd, &file) != 0) return FAILED;
    if (!S_ISREG(file.st_mode)) return UNAVAILABLE;
    if (!names_file(claim->path, file.st_dev, file.st_ino)) return RETRY;
    claim->device = file.st_dev;
    claim->inode = file.st_ino;
    uint64_t end = 0;
    if (file.st_size) {
        void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, claim->fd, 0);
        if (bytes == MAP_FAILED) return FAILED;
        enum outcome outcome = search(request, &file, bytes, &end);
        munmap(bytes, (size_t)file.st_size);
        if (outcome != UNAVAILABLE) return outcome;
    }
    if (end && !request->may_append) return UNAVAILABLE;
    if (!pk_rt_module_is_consistent()) return FAILED;
    if (end < (uint64_t)file.st_size) cut(claim->fd, end);
    return append_segment(request, end);
}

/* Keeps the file for inspection, under a name that globs for profiles miss. */
static enum outcome set_aside(const char *path) {
    static char aside[PATH_MAX + 16];
    snprintf(aside, sizeof aside, "%s.damaged", path);
    if (rename(path, aside) != 0) return UNAVAILABLE;
    pk_rt_warn("%s is not a valid profile; renamed it to %s and started afresh", path, aside);
    return RETRY;
}

static int open_unnamed(char *path) {
    char *slash = strrchr(path, '/');
    if (!slash) return pk_rt_open(".", O_RDWR | O_TMPFILE);
    char after_slash = slash[1];
    slash[1] = '\0';
    int fd = pk_rt_open(path, O_RDWR | O_TMPFILE);
    slash[1] = after_slash;
    return fd;
}

/* If another process wins the name, the finished file takes the pool's next. */
static bool give_name(const struct request *request) {
    struct pk_rt_claim *claim = request->claim;
    char unnamed[32];
    snprintf(unnamed, sizeof unnamed, "/proc/self/fd/%d", claim->fd);
    while (linkat(AT_FDCWD, unnamed, AT_FDCWD, claim->path, AT_SYMLINK_FOLLOW) != 0) {
        if (errno != EEXIST || !request->name || claim->slot + 1 >= request->name->pool_size) return false;
        if (!pk_rt_name_expand(request->name, ++claim->slot, claim->path)) return false;
    }
    return true;
}

/* Makes a file that nobody sees until it is whole. UNAVAILABLE if the ordinary way should be tried. */
static enum outcome claim_new_file(const struct request *request) {
    struct pk_rt_claim *claim = request->claim;
    if (!pk_rt_module_is_consistent()) return FAILED;
    claim->fd = open_unnamed(claim->path);
    if (claim->fd < 0 && errno == ENOENT) {
        pk_rt_make_parents(claim->path);
        claim->fd = open_unnamed(claim->path);
    }
    if (claim->fd < 0) return UNAVAILABLE;
    struct stat file;
    enum outcome outcome = fstat(claim->fd, &file) == 0 ? append_segment(request, 0) : FAILED;
    if (outcome == CLAIMED && give_name(request)) {
        claim->device = file.st_dev;
        claim->inode = file.st_ino;
        claim->made_file = true;
        return CLAIMED;
    }
    unmap_segment(claim);
    claim->is_fresh = false;
    close(claim->fd);
    return outcome == CLAIMED ? UNAVAILABLE : FAILED;
}

static enum outcome claim_in_file_once(const struct request *request) {
    struct pk_rt_claim *claim = request->claim;
    claim->is_fresh = claim->made_file = false;
    claim->fd = pk_rt_open(claim->path, O_RDWR | O_NONBLOCK);
    if (claim->fd < 0 && errno == ENOENT) {
        enum outcome outcome = claim_new_file(request);
        if (outcome != UNAVAILABLE) return outcome;
        claim->fd = pk_rt_open(claim->path, O_RDWR | O_NONBLOCK | O_CREAT);
    }
    // A file that is someone else's leaves the rest of the pool; a directory that is closed does not.
    if (claim->fd < 0) return errno != EMFILE && access(claim->path, F_OK) == 0 ? UNAVAILABLE : FAILED;

    enum outcome outcome;
    if (lock_structure(claim->fd, request->may_append)) {
        outcome = claim_in_open_file(request);
        if (outcome == DAMAGED) outcome = set_aside(claim->path);
        unlock_structure(claim->fd);
    } else {
        outcome = is_contention() ? UNAVAILABLE : FAILED;
    }
    if (outcome != CLAIMED) close(claim->fd);
    return outcome;
}

static enum outcome claim_in_file(const struct request *request) {
    enum {
        ATTEMPTS = 16
    };
    for (int i = 0; i < ATTEMPTS; i++) {
        enum outcome outcome = claim_in_file_once(request);
        if (outcome != RETRY) return outcome;
    }
    return UNAVAILABLE;
}

static enum outcome claim_in_slot(const struct request *request, unsigned slot) {
    request->claim->slot = slot;
    return pk_rt_name_expand(request->name, slot, request->claim->path) ? claim_in_file(request) : FAILED;
}

bool pk_rt_pool_claim(struct pk_rt_claim *claim, const struct pk_rt_name *name, pk_rt_demand *demand) {
    struct request request = {.claim = claim, .name = name, .demand = demand};
    claim->view = (struct pk_rt_view){0};
    for (unsigned slot = 0; slot < name->pool_size; slot = claim->slot + 1) {
        enum outcome outcome = claim_in_slot(&request, slot);
        if (outcome != UNAVAILABLE) return outcome == CLAIMED;
    }
    request.may_append = true;
    return claim_in_slot(&request, name->pool_size ? (unsigned)getpid() % name->pool_size : 0) == CLAIMED;
}

bool pk_rt_pool_claim_later(struct pk_rt_claim *claim, const struct pk_rt_claim *current,
                            pk_rt_demand *demand) {
    *claim = *current;
    claim->view = (struct pk_rt_view){0};
    struct request request = {
        .claim = claim, .demand = demand, .first_offset = current->offset + 1, .may_append = true};
    return claim_in_file(&request) == CLAIMED;
}

/* On overlayfs a mapping holds the file underneath, not the locked one, so the descriptor must stay. */
void pk_rt_claim_settle(struct pk_rt_claim *claim) {
    enum {
        OVERLAYFS_MAGIC = 0x794c7630
    };
    struct statfs system;
    claim->keeps_fd = fstatfs(claim->fd, &system) == 0 && system.f_type == OVERLAYFS_MAGIC;
    if (!claim->keeps_fd) close(claim->fd);
}

/* The program may have closed the descriptor, and been given its number again. */
static void close_kept_fd(struct pk_rt_claim *claim) {
    struct stat file;
    if (claim->keeps_fd && !pk_rt_sandbox_is_entered() && fstat(claim->fd, &file) == 0 &&
        file.st_dev == claim->device && file.st_ino == claim->inode)
        close(claim->fd);
    claim->keeps_fd = false;
}

bool pk_rt_claim_is_lost(const struct pk_rt_claim *claim) {
    return !names_file(claim->path, claim->device, claim->inode);
}

/* The claimed file with its structure locked, or -1. Closing it unlocks. */
static int reopen(const struct pk_rt_claim *claim, struct stat *file) {
    int fd = pk_rt_open(claim->path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return -1;
    if (lock_structure(fd, true) && fstat(fd, file) == 0 && file->st_dev == claim->device &&
        file->st_ino == claim->inode)
        return fd;
    close(fd);
    return -1;
}

bool pk_rt_claim_grow(struct pk_rt_claim *claim, pk_rt_demand *demand) {
    struct stat file;
    int fd = reopen(claim, &file);
    if (fd < 0) return false;
    bool has_grown = pk_rt_segment_grow(&claim->view, fd, claim->offset, demand);
    close(fd);
    return has_grown;
}

void pk_rt_claim_release(struct pk_rt_claim *claim, bool discard) {
    close_kept_fd(claim);
    struct stat file;
    int fd = discard ? reopen(claim, &file) : -1;
    uint64_t end = claim->offset + claim->view.size;
    unmap_segment(claim);
    if (fd < 0) return;
    // The lock is still held if a child has the pages mapped.
    if ((uint64_t)file.st_size == end && lock_segment(fd, claim->offset)) {
        if (claim->made_file)
            unlink(claim->path);
        else
            cut(fd, claim->offset);
    }
    set_lock(fd, F_UNLCK, 0, 0);
    close(fd);
}

void pk_rt_pool_truncate(const char *path) {
    int fd = pk_rt_open(path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return;
    if (set_lock(fd, F_WRLCK, 0, 0) || !is_contention()) cut(fd, 0);
    close(fd);
}

bool pk_rt_pool_append(int fd, const uint8_t *profile, size_t size) {
    // A file system without locks is why the caller is here, so only contention is a failure.
    if (!lock_structure(fd, true) && is_contention()) return false;
    struct stat file;
    bool is_written = false;
    if (fstat(fd, &file) == 0) {
        uint64_t offset = pk_rt_round_up((uint64_t)file.st_size, 8);
        is_written = pk_rt_may_write_up_to(offset + size) && pk_rt_write_at(fd, profile, size, offset);
        if (!is_written) cut(fd, (uint64_t)file.st_size);
    }
    int saved_errno = errno;
    unlock_structure(fd);
    errno = saved_errno;
    return is_written;
}
