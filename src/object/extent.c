#include "object/extent.h"

#include <stdlib.h>

enum {
    MIN_READ_BYTES = 16 << 10
};

void pk_extent_deinit(struct pk_extent *extent) {
    free(extent->window);
    *extent = (struct pk_extent){0};
}

bool pk_extent_check(const struct pk_extent *extent, uint64_t offset, uint64_t size, const char *what,
                     struct pk_error *err) {
    bool overflowed = false;
    uint64_t end = pk_add_saturating(offset, size, &overflowed);
    if (overflowed)
        return pk_fail_at(err, PK_ERR_MALFORMED, offset, "damaged: the size of %s is impossible", what);
    if (end <= extent->size) return true;
    pk_error_truncated(err, offset, extent->size, end, what);
    return false;
}

bool pk_extent_copy(const struct pk_extent *extent, uint64_t offset, uint64_t size, void *to,
                    const char *what, struct pk_error *err) {
    if (!pk_extent_check(extent, offset, size, what, err)) return false;
    return pk_input_copy(extent->file, extent->start + offset, size, to, what, err);
}

static bool fill_window(struct pk_extent *extent, uint64_t offset, uint64_t size, const char *what,
                        struct pk_error *err) {
    uint64_t skip = offset - extent->window_offset;
    if (skip < extent->window_size && size <= extent->window_size - skip) return true;
    if (!pk_extent_check(extent, offset, size, what, err)) return false;

    uint64_t wanted = PK_MAX(size, PK_MIN(extent->size - offset, MIN_READ_BYTES));
    extent->window_size = 0;
    if (wanted >= extent->window_capacity) {
        free(extent->window);
        extent->window = wanted < SIZE_MAX ? malloc(wanted + 1) : NULL;
        extent->window_capacity = extent->window ? wanted + 1 : 0;
        if (!extent->window) return pk_fail_nomem(err);
    }
    if (!pk_extent_copy(extent, offset, wanted, extent->window, what, err)) return false;
    extent->window_offset = offset;
    extent->window_size = wanted;
    return true;
}

struct pk_cursor pk_extent_cursor(struct pk_extent *extent, uint64_t offset, uint64_t size, const char *what,
                                  struct pk_error *err) {
    if (!fill_window(extent, offset, size, what, err)) return (struct pk_cursor){.failed = true, .err = err};
    struct pk_cursor c = pk_cursor_over(extent->window + (offset - extent->window_offset), size, err);
    c.origin = offset;
    c.container = what;
    c.swap = extent->is_big_endian != PK_HOST_IS_BIG_ENDIAN;
    return c;
}

struct pk_cursor pk_extent_peek(struct pk_extent *extent, uint64_t offset, uint64_t most, const char *what,
                                struct pk_error *err) {
    uint64_t left = extent->size - PK_MIN(offset, extent->size);
    struct pk_cursor c = pk_extent_cursor(extent, offset, PK_MIN(most, left), what, err);
    if (left < most) c.container = NULL; // so that running past its end is reported as truncation
    return c;
}
