/* See sparse.h. */
#include "sparse.h"

#include "files.h"

enum {
    LINE_SIZE = 64,
    GROUP_SIZE = 1024
};

struct pk_rt_line {
    size_t offset;
    uint8_t bytes[LINE_SIZE];
};

size_t pk_rt_sparse_room(size_t size) {
    return pk_rt_round_up(size, GROUP_SIZE) / LINE_SIZE * sizeof(struct pk_rt_line);
}

/* A new line is not compared: a page that is read before it is written takes two faults. */
static void set_line(struct pk_rt_sparse *sparse, size_t index, size_t offset, const uint8_t *bytes) {
    struct pk_rt_line *line = &sparse->lines[index];
    if (index < sparse->n_lines && line->offset == offset && memcmp(line->bytes, bytes, LINE_SIZE) == 0)
        return;
    line->offset = offset;
    memcpy(line->bytes, bytes, LINE_SIZE);
}

void pk_rt_sparse_pack(struct pk_rt_sparse *sparse, const uint8_t *pages, size_t size, uint8_t blank) {
    size_t n_lines = 0;
    for (size_t group = 0; group < size; group += GROUP_SIZE) {
        if (pk_rt_is_blank(pages + group, GROUP_SIZE, blank)) continue; // faster where most are
        for (size_t at = group; at < group + GROUP_SIZE; at += LINE_SIZE) {
            if (pk_rt_is_blank(pages + at, LINE_SIZE, blank)) continue;
            set_line(sparse, n_lines++, at, pages + at);
        }
    }
    PK_RT_UPDATE(sparse->n_lines, n_lines);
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
    uint64_t offset = (uint64_t)((uintptr_t)start / pk_rt_page_size()) * sizeof *entries;
    ssize_t size = pk_rt_sys_pread(fd, entries, pk_rt_min(n_pages, MAP_BATCH) * sizeof *entries, offset);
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
    pk_rt_sys_close(fd);
    return page * page_size;
}
