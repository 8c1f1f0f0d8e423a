/* The layouts that a merge has met, each with the sums of the counters of its files. All threads share it. */
#ifndef PK_INSTR_MERGING_LAYOUT_CACHE_H
#define PK_INSTR_MERGING_LAYOUT_CACHE_H

#include "instr/formats/raw_layout.h"
#include "instr/merging/accumulator.h"

/* Sums of some of a layout's files: the counters, then the bitmap bytes. */
struct pk_raw_sums {
    uint64_t *counters;
    uint8_t *bitmaps;
    bool is_lent; /* the cache's lock guards these two */
    const void *last_borrower;
};

static inline void pk_raw_sums_add(struct pk_raw_sums *sums, const uint64_t *counters, const uint8_t *bitmaps,
                                   const struct pk_raw_header *header) {
    pk_kernels_for(pk_cpu_level())->add_saturating(sums->counters, counters, header->n_counters);
    for (size_t i = 0; i < header->bitmaps.size; i++) sums->bitmaps[i] |= bitmaps[i];
}

struct pk_site_target {
    struct pk_instr_site *site; /* NULL if the site's values are left out */
    uint32_t profiled;          /* which of the layout's profiled records it is of */
    uint32_t kind;
};

enum pk_layout_state {
    PK_LAYOUT_LOADING,
    PK_LAYOUT_NAMING,
    PK_LAYOUT_READY,
    PK_LAYOUT_BAD
};

struct pk_cached_layout {
    struct pk_raw_layout layout;
    uint64_t key;
    struct pk_error fault; /* why its names could not be read */
    /* The cache's lock guards these. */
    enum pk_layout_state state;
    size_t n_users, size_bytes;
    struct pk_cached_layout *older;
    /* The rest belongs to whichever thread is adding inputs to the profile. */
    struct pk_claim *claims; /* by record; NULL until the first file of this layout is added */
    size_t n_files_added;
    PK_VEC(struct pk_site_target) site_targets; /* for each site of the profiled records */
    uint32_t last_input;
    struct pk_raw_sums sums[]; /* room for one for each worker, but made only as they add at the same time */
};

/* Zero it and set the first two. */
struct pk_layout_cache {
    unsigned n_workers;
    struct pk_name_table *names;
    struct pk_os_mutex lock;
    struct pk_os_condition state_changed;
    struct pk_cached_layout *newest; /* by last use */
    size_t n_layouts, size_bytes, largest_bytes;
};

enum {
    PK_MAX_CANDIDATES = 8
};

/* Layouts that a module may have, likeliest first. The caller is a user of each. */
struct pk_candidates {
    struct pk_cached_layout *layouts[PK_MAX_CANDIDATES];
    size_t count;
};

/* Fills the candidates for a key. With none, it adds an empty layout, as pk_layout_cache_add does. */
bool pk_layout_cache_find(struct pk_layout_cache *cache, uint64_t key, struct pk_candidates *candidates,
                          struct pk_cached_layout **added);
/* An empty layout that the caller uses, and must load. NULL when memory is out. */
struct pk_cached_layout *pk_layout_cache_add(struct pk_layout_cache *cache, uint64_t key);
/* Loads it from the module and finds its names, telling waiting threads after each. */
bool pk_layout_cache_load(struct pk_layout_cache *cache, struct pk_cached_layout *cached,
                          const struct pk_raw_header *header, struct pk_input *in, struct pk_error *err);

/* These wait for the thread that loads the layout, and return whether it got that far. The second helps it.
 */
bool pk_layout_cache_await_records(struct pk_layout_cache *cache, struct pk_cached_layout *cached);
bool pk_layout_cache_await_names(struct pk_layout_cache *cache, struct pk_cached_layout *cached);

/* Lends sums that no other thread has: if it can, those that are still in the borrower's cache. NULL when
 * memory is out. */
struct pk_raw_sums *pk_layout_cache_borrow_sums(struct pk_layout_cache *cache,
                                                struct pk_cached_layout *cached, const void *borrower);
void pk_layout_cache_return_sums(struct pk_layout_cache *cache, struct pk_raw_sums *sums);
/* `was_used` moves it to the front. */
void pk_layout_cache_release(struct pk_layout_cache *cache, struct pk_cached_layout *cached, bool was_used);

/* Takes out the longest unused layout, if the cache is over its budget or `emptying`. NULL otherwise. */
struct pk_cached_layout *pk_layout_cache_evict(struct pk_layout_cache *cache, bool emptying);
void pk_cached_layout_free(struct pk_cached_layout *cached, unsigned n_workers);

#endif
