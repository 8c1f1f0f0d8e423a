/* See amend.h. */
#include "amend.h"

#include "counts.h"
#include "files.h"

#include <errno.h>

enum {
    PIECE_SIZE = 512
};

PK_RT_HOT static struct {
    struct stat file; /* with a size of 0 if there is no such profile */
    uint64_t offset;
    struct pk_rt_shape shape;
} written;

void pk_rt_amend_remember(const char *path, uint64_t offset, struct pk_rt_shape shape) {
    written.offset = offset;
    written.shape = shape;
    if (pk_rt_sys_stat(path, &written.file) != 0) written.file.st_size = 0;
}

static bool is_unchanged(int fd) {
    struct stat now;
    if (pk_rt_sys_fstat(fd, &now) != 0 || now.st_ino != written.file.st_ino) return false;
    return now.st_size == written.file.st_size && now.st_ctim.tv_sec == written.file.st_ctim.tv_sec &&
           now.st_ctim.tv_nsec == written.file.st_ctim.tv_nsec;
}

/* `start` and `size` are the region's in the profile. */
static bool amend_region(int fd, struct pk_rt_region *region, uint64_t start, size_t size) {
    uint8_t piece[PIECE_SIZE];
    for (size_t at = pk_rt_region_next_unsaved(region, 0); at < size;
         at = pk_rt_region_next_unsaved(region, at + PIECE_SIZE)) {
        size_t length = pk_rt_min(PIECE_SIZE, size - at);
        uint64_t offset = written.offset + start + at;
        if (pk_rt_sys_pread(fd, piece, length, offset) != (ssize_t)length) return false;
        pk_rt_region_save_piece(region, at, length, piece);
        if (!pk_rt_write_at(fd, piece, length, offset)) return false;
    }
    return true;
}

static bool amend_regions(int fd) {
    struct pk_rt_shape shape = written.shape;
    return amend_region(fd, &pk_rt_regions[PK_RT_COUNTERS], shape.counters_at, shape.counters_size) &&
           amend_region(fd, &pk_rt_regions[PK_RT_BITMAP], shape.bitmap_at, shape.bitmap_size);
}

bool pk_rt_amend(const char *path) {
    if (!written.file.st_size || (pk_rt_module.version_word & PK_RT_TEMPORAL)) return false;
    int fd = pk_rt_open(path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return false;
    bool is_there = pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING) && is_unchanged(fd);
    if (is_there && !amend_regions(fd))
        pk_rt_warn("cannot add the counts of destructors to %s: %s", path, strerror(errno));
    if (is_there) pk_rt_amend_remember(path, written.offset, written.shape);
    pk_rt_unlock_file(fd, PK_RT_APPENDING);
    pk_rt_sys_close(fd);
    return is_there;
}
