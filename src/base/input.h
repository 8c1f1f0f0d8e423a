/* An input file, read through a window that is reused from file to file.
 *
 * Copying into a window that stays in the cache is faster than mapping the file, and a file that shrinks
 * meanwhile gives an error instead of SIGBUS. "-" is standard input. Pipes and devices are read whole.
 * Errors do not name the file: the caller does that once, with pk_fail_in. */
#ifndef PK_BASE_INPUT_H
#define PK_BASE_INPUT_H

#include "base/cursor.h"

/* This many readable bytes follow every view, so that a parser may load a whole word at its end. */
#define PK_INPUT_SLACK_BYTES 64

/* A zeroed struct is ready for pk_input_open. */
struct pk_input {
    const char *path; /* borrowed */
    uint64_t size;
    int fd;
    bool is_open;
    uint8_t *block, *window; /* the window starts at the block's first whole cache line */
    size_t window_size, window_capacity;
    uint64_t window_offset;
};

/* Closes the file that was open before, if any. */
bool pk_input_open(struct pk_input *in, const char *path, struct pk_error *err);
/* The same, unless `content.ptr` is set: then those bytes are read in place of the file. */
bool pk_input_open_content(struct pk_input *in, const char *path, struct pk_str content,
                           struct pk_error *err);
/* Closes the file and keeps the window. */
void pk_input_close(struct pk_input *in);
void pk_input_deinit(struct pk_input *in);

const uint8_t *pk_input_refill(struct pk_input *in, uint64_t offset, uint64_t size, const char *what,
                               struct pk_error *err);

/* `size` bytes at `offset`, or NULL: past the end of the file, that is truncation inside `what`. A view is
 * valid until the next one is taken. After a view of the whole file, all views stay valid. */
static inline const uint8_t *pk_input_view(struct pk_input *in, uint64_t offset, uint64_t size,
                                           const char *what, struct pk_error *err) {
    uint64_t skip = offset - in->window_offset;
    if (skip < in->window_size && size <= in->window_size - skip) return in->window + skip;
    return pk_input_refill(in, offset, size, what, err);
}

/* A little-endian cursor over such a view, with `what` as its container. Test its `failed`. */
static inline struct pk_cursor pk_input_cursor(struct pk_input *in, uint64_t offset, uint64_t size,
                                               const char *what, struct pk_error *err) {
    const uint8_t *bytes = pk_input_view(in, offset, size, what, err);
    struct pk_cursor c = pk_cursor_over(bytes, bytes ? size : 0, err);
    c.origin = offset;
    c.container = what;
    c.failed = !bytes;
    return c;
}

/* Copies `size` bytes at `offset` into the caller's memory, and leaves the window as it is. */
bool pk_input_copy(const struct pk_input *in, uint64_t offset, uint64_t size, void *to, const char *what,
                   struct pk_error *err);

/* The whole of the open file. */
bool pk_input_all(struct pk_input *in, struct pk_str *bytes, struct pk_error *err);

#endif
