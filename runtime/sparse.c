/* See sparse.h. */
#include "sparse.h"

#include "files.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    LINE_SIZE = 64,
    GROUP_SIZE = 1024
};

struct pk_rt_line {
    size_t offset;
    uint8_t bytes[LINE_SIZE];
};

bool pk_rt_sparse_init(struct pk_rt_sparse *sparse, size_t size) {
    *sparse = (struct pk_rt_sparse){.capacity = pk_rt_round_up(size, GROUP_SIZE) / LINE_SIZE};
    sparse->lines = pk_rt_pages_new(sparse->capacity * sizeof *sparse->lines);
    return sparse->lines != NULL;
}

void pk_rt_sparse_deinit(struct pk_rt_sparse *sparse) {
    pk_rt_pages_free(sparse->lines, sparse->capacity * sizeof *sparse->lines);
    *sparse = (struct pk_rt_sparse){0};
}

/* Testing a group at once is faster where most are blank. */
static void pack_group(struct pk_rt_sparse *sparse, const uint8_t *group, size_t offset, uint8_t blank) {
    if (pk_rt_is_blank(group, GROUP_SIZE, blank)) return;
    for (size_t at = 0; at < GROUP_SIZE; at += LINE_SIZE) {
        if (pk_rt_is_blank(group + at, LINE_SIZE, blank)) continue;
        struct pk_rt_line *line = &sparse->lines[sparse->n_lines++];
        line->offset = offset + at;
        memcpy(line->bytes, group + at, LINE_SIZE);
    }
}

void pk_rt_sparse_pack(struct pk_rt_sparse *sparse, uint8_t *pages, size_t size, uint8_t blank) {
    for (size_t at = 0; at < size; at += GROUP_SIZE) pack_group(sparse, pages + at, at, blank);
}

void pk_rt_sparse_unpack(struct pk_rt_sparse *sparse, uint8_t *array, size_t size, uint8_t blank) {
    for (const struct pk_rt_line *line = sparse->lines; sparse->n_lines; sparse->n_lines--, line++)
        for (size_t i = 0; i < LINE_SIZE && line->offset + i < size; i++)
            array[line->offset + i] = line->bytes[i] ^ blank;
}

/* The kernel's word on each page. Writing to a private mapping makes a page that is not the file's. */
static bool was_written(uint64_t entry) {
    enum {
        IS_FILE_PAGE = 61,
        IS_SWAPPED = 62,
        IS_PRESENT = 63
    };
    return (entry >> IS_SWAPPED & 1) || ((entry >> IS_PRESENT & 1) && !(entry >> IS_FILE_PAGE & 1));
}

enum {
    MAP_BATCH = 256
};

static size_t read_page_map(int fd, const void *start, size_t n_pages, uint64_t entries[MAP_BATCH]) {
    off_t offset = (off_t)((uintptr_t)start / pk_rt_page_size() * sizeof *entries);
    ssize_t size = pread(fd, entries, pk_rt_min(n_pages, MAP_BATCH) * sizeof *entries, offset);
    return size > 0 ? (size_t)size / sizeof *entries : 0;
}

size_t pk_rt_first_touched(const uint8_t *start, size_t size) {
    enum {
        WORTH_ASKING = 256 * 1024
    };
    int fd = size >= WORTH_ASKING ? pk_rt_open("/proc/self/pagemap", O_RDONLY) : -1;
    if (fd < 0) return 0;
    size_t page_size = pk_rt_page_size(), n_pages = size / page_size, page = 0;
    uint64_t entries[MAP_BATCH];
    // Under an emulator the map may not be of our addresses, so it must first find the stack written.
    bool goes_on = read_page_map(fd, &fd, 1, entries) && was_written(entries[0]);
    while (goes_on && page < n_pages) {
        size_t n = read_page_map(fd, start + page * page_size, n_pages - page, entries), i = 0;
        while (i < n && !was_written(entries[i])) i++;
        page += i;
        goes_on = n && i == n;
    }
    close(fd);
    return page * page_size;
}
