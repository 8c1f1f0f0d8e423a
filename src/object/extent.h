/* The bytes of one object: a whole file, a member of an archive, or a slice of a universal file. Offsets
 * count from its first byte. Each extent has a window of its own and never changes the file that it shares,
 * so several threads can read several extents. Errors do not name the file. */
#ifndef PK_OBJECT_EXTENT_H
#define PK_OBJECT_EXTENT_H

#include "base/input.h"

struct pk_extent {
    const struct pk_input *file;
    uint64_t start, size;
    bool is_big_endian; /* the byte order of its cursors */
    uint8_t *window;
    uint64_t window_offset;
    size_t window_size, window_capacity;
};

static inline struct pk_extent pk_extent_of_file(const struct pk_input *file) {
    return (struct pk_extent){.file = file, .size = file->size};
}

/* The caller has checked the range. */
static inline struct pk_extent pk_extent_part(const struct pk_extent *whole, uint64_t offset, uint64_t size) {
    return (struct pk_extent){.file = whole->file, .start = whole->start + offset, .size = size};
}

void pk_extent_deinit(struct pk_extent *extent);

/* Fails unless the extent holds that range. `what` reads as in "the file ends inside the section headers". */
bool pk_extent_check(const struct pk_extent *extent, uint64_t offset, uint64_t size, const char *what,
                     struct pk_error *err);

/* A cursor over a range, valid until the next one is taken. Test its `failed`. Small ranges that lie close
 * together cost one read. */
struct pk_cursor pk_extent_cursor(struct pk_extent *extent, uint64_t offset, uint64_t size, const char *what,
                                  struct pk_error *err);
/* The same for a header of varying size: it stops short where the extent ends. */
struct pk_cursor pk_extent_peek(struct pk_extent *extent, uint64_t offset, uint64_t most, const char *what,
                                struct pk_error *err);

/* Copies a range without using the window. */
bool pk_extent_copy(const struct pk_extent *extent, uint64_t offset, uint64_t size, void *to,
                    const char *what, struct pk_error *err);

#endif
