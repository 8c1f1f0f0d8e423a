/* See amend.h. */
#include "amend.h"

#include "core/profile.h"
#include "counts.h"

#include <errno.h>

enum {
    PIECE_SIZE = 512
};

static bool is_unchanged(int fd, const struct stat *then) {
    struct stat now;
    if (pk_rt_sys_fstat(fd, &now) != 0 || now.st_ino != then->st_ino || now.st_size != then->st_size)
        return false;
    return pk_rt_nanoseconds(now.st_ctim) == pk_rt_nanoseconds(then->st_ctim);
}

/* A file's time may be too coarse to show that another run has replaced it, so the header has to fit too. */
static bool read_shape(int fd, const struct pk_rt_written *written, struct pk_rt_shape *shape) {
    uint8_t header[PK_RAW_MAX_HEADER_BYTES] = {0};
    struct pk_rt_profile profile;
    if (!is_unchanged(fd, &written->file) || pk_rt_sys_pread(fd, header, sizeof header, written->offset) <= 0)
        return false;
    if (!pk_rt_profile_parse(&profile, header, (uint64_t)written->file.st_size - written->offset))
        return false;
    *shape = profile.shape;
    return profile.records_end == pk_rt_image_records_end() &&
           profile.version_word == pk_rt_module.version_word;
}

/* `start` and `size` are the region's in the file. */
static bool amend_region(int fd, struct pk_rt_region *region, uint64_t start, uint64_t size) {
    uint8_t piece[PIECE_SIZE];
    size_t end = (size_t)pk_rt_min(size, region->size);
    for (size_t at = pk_rt_region_next_unsaved(region, 0); at < end;
         at = pk_rt_region_next_unsaved(region, at + PIECE_SIZE)) {
        size_t length = pk_rt_min(PIECE_SIZE, end - at);
        if (pk_rt_sys_pread(fd, piece, length, start + at) != (ssize_t)length) return false;
        pk_rt_region_save_piece(region, at, length, piece);
        if (!pk_rt_write_at(fd, piece, length, start + at)) return false;
    }
    return true;
}

static bool amend_regions(int fd, uint64_t offset, struct pk_rt_shape shape) {
    return amend_region(fd, &pk_rt_regions[PK_RT_COUNTERS], offset + shape.counters_at,
                        shape.counters_size) &&
           amend_region(fd, &pk_rt_regions[PK_RT_BITMAP], offset + shape.bitmap_at, shape.bitmap_size);
}

bool pk_rt_amend(const char *path, struct pk_rt_written *written) {
    if (!written->file.st_size || (pk_rt_module.version_word & PK_RT_TEMPORAL)) return false;
    int fd = pk_rt_open(path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return false;
    struct pk_rt_shape shape;
    bool is_locked = pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING);
    // `merge --watch` may have taken the file away since it was opened.
    bool is_there = is_locked && pk_rt_names_file(path, &written->file) && read_shape(fd, written, &shape);
    if (is_there && !amend_regions(fd, written->offset, shape))
        pk_rt_warn("cannot add the counts of destructors to %s: %s", path, strerror(errno));
    if (is_there) pk_rt_sys_fstat(fd, &written->file);
    pk_rt_unlock_file(fd, PK_RT_APPENDING);
    pk_rt_sys_close(fd);
    return is_there;
}
