/* See amend.h. */
#include "amend.h"

#include "files.h"
#include "values.h"

#include <errno.h>

enum {
    PIECE_SIZE = 512
};

static bool has_own_header(int fd, uint64_t offset) {
    uint8_t header[PK_RAW_MAX_HEADER_BYTES];
    size_t size = pk_rt_module.format->header.size;
    if (pk_rt_sys_pread(fd, header, size, offset) != (ssize_t)size) return false;
    struct pk_rt_sink comparison = {.put = pk_rt_sink_to_comparison, .memory = header};
    pk_rt_image_put_header(&comparison, pk_rt_image_compact_shape());
    return !comparison.failed;
}

/* `offset` and `size` are the region's in the file. */
static bool amend_region(int fd, struct pk_rt_region *region, uint64_t offset, size_t size) {
    uint8_t piece[PIECE_SIZE];
    for (size_t at = pk_rt_region_next_unsaved(region, 0); at < size;
         at = pk_rt_region_next_unsaved(region, at + PIECE_SIZE)) {
        size_t length = pk_rt_min(PIECE_SIZE, size - at);
        if (pk_rt_sys_pread(fd, piece, length, offset + at) != (ssize_t)length) return false;
        pk_rt_region_save_piece(region, at, length, piece);
        if (!pk_rt_write_at(fd, piece, length, offset + at)) return false;
    }
    return true;
}

static bool amend_regions(int fd, uint64_t offset) {
    struct pk_rt_shape shape = pk_rt_image_compact_shape();
    return amend_region(fd, &pk_rt_regions[PK_RT_COUNTERS], offset + shape.counters_at,
                        shape.counters_size) &&
           amend_region(fd, &pk_rt_regions[PK_RT_BITMAP], offset + shape.bitmap_at, shape.bitmap_size);
}

bool pk_rt_amend(const char *path, uint64_t offset) {
    bool has_values = pk_rt_values_export_size(PK_RT_UNSAVED) > pk_rt_all_empty_blocks_size();
    if (has_values || (pk_rt_module.version_word & PK_RT_TEMPORAL)) return false;
    int fd = pk_rt_open(path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return false;
    bool is_there = pk_rt_wait_for_file_lock(fd, PK_RT_APPENDING) && has_own_header(fd, offset);
    if (is_there && !amend_regions(fd, offset))
        pk_rt_warn("cannot add the counts of destructors to %s: %s", path, strerror(errno));
    pk_rt_unlock_file(fd, PK_RT_APPENDING);
    pk_rt_sys_close(fd);
    return is_there;
}
