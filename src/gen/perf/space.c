#include "gen/perf/space.h"

#include "base/num.h"

/* The position of the first window that ends after the address. */
static size_t first_window_after(const pk_perf_space *space, uint64_t address) {
    size_t low = 0, high = space->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (space->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Takes the window's addresses from whatever had them, and gives them to the window if `keep` is set. */
static bool overwrite(pk_perf_space *space, struct pk_perf_window window, bool keep) {
    if (!pk_vec_reserve(space, 2)) return false;
    size_t first = first_window_after(space, window.start), last = first;
    while (last < space->count && space->items[last].start < window.end) last++;

    struct pk_perf_window *items = space->items, pieces[3];
    size_t n_pieces = 0;
    if (first < last && items[first].start < window.start)
        pieces[n_pieces++] = (struct pk_perf_window){items[first].start, window.start, items[first].bias};
    if (keep) pieces[n_pieces++] = window;
    if (first < last && items[last - 1].end > window.end)
        pieces[n_pieces++] = (struct pk_perf_window){window.end, items[last - 1].end, items[last - 1].bias};

    memmove(items + first + n_pieces, items + last, (space->count - last) * sizeof *items);
    memcpy(items + first, pieces, n_pieces * sizeof *items);
    space->count += n_pieces - (last - first);
    return true;
}

bool pk_perf_space_add(pk_perf_space *space, struct pk_perf_window window) {
    /* A program that patches its code reports each page again. That must not split the windows. */
    const struct pk_perf_window *known = pk_perf_space_find(space, window.start);
    if (known && known->end >= window.end && known->bias == window.bias) return true;
    return overwrite(space, window, true);
}

bool pk_perf_space_remove(pk_perf_space *space, uint64_t start, uint64_t end) {
    return overwrite(space, (struct pk_perf_window){start, end, 0}, false);
}

pk_perf_space *pk_perf_spaces_make(struct pk_perf_spaces *spaces, uint64_t key) {
    pk_perf_space *space = pk_perf_spaces_find(spaces, key);
    if (space) return space;
    if (!pk_vec_push(&spaces->list, (pk_perf_space){0})) return NULL;
    if (!pk_map_put(&spaces->by_key, key, spaces->list.count)) return NULL;
    return &spaces->list.items[spaces->list.count - 1];
}

void pk_perf_spaces_deinit(struct pk_perf_spaces *spaces) {
    for (size_t i = 0; i < spaces->list.count; i++) pk_vec_deinit(&spaces->list.items[i]);
    pk_vec_deinit(&spaces->list);
    pk_map_deinit(&spaces->by_key);
    *spaces = (struct pk_perf_spaces){0};
}

/* A region is at least 16 windows wide, so that few windows have to be cut in two. */
void pk_perf_pool_reset(struct pk_perf_pool *pool, uint64_t max_window_bytes) {
    pk_perf_spaces_deinit(&pool->regions);
    unsigned window_bits = 64 - (unsigned)__builtin_clzll(max_window_bytes | 1);
    pool->region_bits = PK_MIN(window_bits + 4, 63u);
}

bool pk_perf_pool_add(struct pk_perf_pool *pool, struct pk_perf_window window) {
    while (window.start < window.end) {
        uint64_t last_of_region = window.start | (((uint64_t)1 << pool->region_bits) - 1);
        struct pk_perf_window piece = {window.start, PK_MIN(window.end - 1, last_of_region) + 1, window.bias};
        pk_perf_space *region = pk_perf_spaces_make(&pool->regions, window.start >> pool->region_bits);
        if (!region || !pk_perf_space_add(region, piece)) return false;
        window.start = piece.end;
    }
    return true;
}
