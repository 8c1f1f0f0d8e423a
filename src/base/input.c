#include "base/input.h"

#include "os/file.h"
#include "os/memory.h"

enum {
    READ_AHEAD_BYTES = 192 << 10, // with what it is compared to, this fits a 512 KB cache
    FIRST_PIPE_BYTES = 64 << 10,
    /* The kernel copies a tenth faster when both sides start at a cache line. */
    LINE_BYTES = 64,
    SPARE_BYTES = LINE_BYTES + PK_INPUT_SLACK_BYTES,
};

enum {
    MAX_DEVICE_GIB = 2,
    MAX_PIPE_GIB = 16,
};

/* An endless pipe must not take all memory, and growing the window takes up to twice its size for a moment.
 */
static unsigned limit_in_gib(enum pk_os_kind kind) {
    if (kind == PK_OS_DEVICE) return MAX_DEVICE_GIB;
    uint64_t memory_gib = pk_os_memory_bytes() >> 30;
    return (unsigned)PK_MIN(PK_MAX(memory_gib / 3, MAX_DEVICE_GIB), MAX_PIPE_GIB);
}

static void free_window(struct pk_input *in) {
    pk_pages_free(in->block, in->window_capacity + SPARE_BYTES);
}

/* Keeps the first `window_size` bytes. */
static bool reserve_window(struct pk_input *in, uint64_t capacity, struct pk_error *err) {
    if (in->window && capacity <= in->window_capacity) return true;
    if (capacity > SIZE_MAX / 2) return pk_fail_nomem(err);
    capacity += capacity / 16; // the next file is often a little larger
    uint8_t *block = pk_pages_alloc(capacity + SPARE_BYTES);
    if (!block) return pk_fail_nomem(err);
    uint8_t *grown = block + -(uintptr_t)block % LINE_BYTES;
    if (in->window) memcpy(grown, in->window, in->window_size);
    free_window(in);
    in->block = block;
    in->window = grown;
    in->window_capacity = capacity;
    return true;
}

static bool read_pipe(struct pk_input *in, unsigned max_gib, struct pk_error *err) {
    uint64_t max_bytes = (uint64_t)max_gib << 30;
    for (;;) {
        if (in->window_size > max_bytes)
            return pk_fail(err, PK_ERR_LIMIT, "more than %u GiB from a pipe; save it as a file first",
                           max_gib);
        uint64_t doubled = PK_MIN(PK_MAX(2 * in->window_size, FIRST_PIPE_BYTES), max_bytes + 1);
        if (in->window_size == in->window_capacity && !reserve_window(in, doubled, err))
            return pk_fail(err, PK_ERR_NOMEM,
                           "out of memory after %s bytes from a pipe; save it as a file first",
                           pk_grouped(in->window_size).text);
        int64_t got = pk_os_read(in->fd, in->window + in->window_size, in->window_capacity - in->window_size);
        if (got < 0) return pk_fail_errno(err, NULL, "read");
        if (got == 0) break;
        in->window_size += (size_t)got;
    }
    in->size = in->window_size;
    return true;
}

/* Standard input that is a whole file is read as one, and left used up as a pipe would be. */
static bool take_whole_stdin(int fd, uint64_t size_bytes) {
    if (size_bytes == 0 || !pk_os_is_at_start(fd)) return false;
    return pk_os_seek_to_end(fd);
}

bool pk_input_open(struct pk_input *in, const char *path, struct pk_error *err) {
    pk_input_close(in);
    in->path = path;
    bool is_stdin = strcmp(path, "-") == 0;
    in->fd = pk_os_open_input(path);
    if (in->fd < 0) return pk_fail_errno(err, NULL, "open");
    in->is_open = true;
    struct pk_os_status status;
    if (!pk_os_status_of(in->fd, &status)) return pk_fail_errno(err, NULL, "read");
    bool is_file = status.kind == PK_OS_REGULAR;
    if (is_file && is_stdin) is_file = take_whole_stdin(in->fd, status.size_bytes);
    if (!is_file) return read_pipe(in, limit_in_gib(status.kind), err);
    in->size = status.size_bytes;
    return true;
}

bool pk_input_open_content(struct pk_input *in, const char *path, struct pk_str content,
                           struct pk_error *err) {
    if (!content.ptr) return pk_input_open(in, path, err);
    pk_input_close(in);
    in->path = path;
    // Parsers may read a little past the end of a view, so the caller's own memory will not do.
    if (!reserve_window(in, content.len, err)) return false;
    memcpy(in->window, content.ptr, content.len);
    in->window_size = content.len;
    in->size = content.len;
    return true;
}

void pk_input_close(struct pk_input *in) {
    if (in->is_open) pk_os_close(in->fd);
    *in = (struct pk_input){
        .path = in->path, .block = in->block, .window = in->window, .window_capacity = in->window_capacity};
}

void pk_input_deinit(struct pk_input *in) {
    pk_input_close(in);
    free_window(in);
    *in = (struct pk_input){0};
}

static bool check_range(const struct pk_input *in, uint64_t offset, uint64_t size, const char *what,
                        struct pk_error *err) {
    uint64_t end;
    if (__builtin_add_overflow(offset, size, &end))
        return pk_fail_at(err, PK_ERR_MALFORMED, offset, "damaged: the size of %s is impossible", what);
    if (end <= in->size) return true;
    pk_error_truncated(err, offset, in->size, end, what);
    return false;
}

static bool read_range(const struct pk_input *in, uint64_t offset, size_t size, uint8_t *to,
                       struct pk_error *err) {
    for (size_t done = 0; done < size;) {
        int64_t got = pk_os_read_at(in->fd, to + done, size - done, offset + done);
        if (got < 0) return pk_fail_errno(err, NULL, "read");
        if (got == 0)
            return pk_fail_at(err, PK_ERR_TRUNCATED, offset + done,
                              "truncated: the file shrank from %s bytes while it was being read; wait for "
                              "its writer to finish",
                              pk_grouped(in->size).text);
        done += (size_t)got;
    }
    return true;
}

const uint8_t *pk_input_refill(struct pk_input *in, uint64_t offset, uint64_t size, const char *what,
                               struct pk_error *err) {
    static const uint8_t nothing[PK_INPUT_SLACK_BYTES];
    if (!check_range(in, offset, size, what, err)) return NULL;
    if (size == 0) return nothing;
    uint64_t lead = offset % LINE_BYTES, start = offset - lead;
    uint64_t wanted = PK_MAX(lead + size, PK_MIN(in->size - start, READ_AHEAD_BYTES));
    in->window_size = 0;
    if (!reserve_window(in, wanted, err)) return NULL;
    if (!read_range(in, start, wanted, in->window, err)) return NULL;
    in->window_offset = start;
    in->window_size = wanted;
    return in->window + lead;
}

bool pk_input_copy(const struct pk_input *in, uint64_t offset, uint64_t size, void *to, const char *what,
                   struct pk_error *err) {
    if (!check_range(in, offset, size, what, err)) return false;
    uint64_t skip = offset - in->window_offset;
    size_t in_window = skip < in->window_size ? PK_MIN(size, in->window_size - skip) : 0;
    if (in_window) memcpy(to, in->window + skip, in_window);
    return read_range(in, offset + in_window, size - in_window, (uint8_t *)to + in_window, err);
}

bool pk_input_all(struct pk_input *in, struct pk_str *bytes, struct pk_error *err) {
    *bytes = (struct pk_str){(const char *)pk_input_view(in, 0, in->size, "the file", err), in->size};
    return bytes->ptr != NULL;
}
