#include "instr/merging/layout_cache.h"

#include "instr/model/name_sections.h"
#include "os/memory.h"

/* The budget keeps memory from following the number of binaries. Losing a layout costs only time. */
enum {
    BUDGET_BYTES = 32 << 20,
    LARGEST_LAYOUTS_KEPT = 8,
    MAX_LAYOUTS = 1024,
};

static size_t sums_size(const struct pk_raw_header *header) {
    return header->n_counters * sizeof(uint64_t) + header->bitmaps.size;
}

static struct pk_cached_layout *add_locked(struct pk_layout_cache *cache, uint64_t key) {
    struct pk_cached_layout *cached = calloc(1, sizeof *cached + cache->n_workers * sizeof *cached->sums);
    if (!cached) return NULL;
    cached->key = key;
    cached->n_users = 1;
    cached->older = cache->newest;
    cache->newest = cached;
    cache->n_layouts++;
    return cached;
}

struct pk_cached_layout *pk_layout_cache_add(struct pk_layout_cache *cache, uint64_t key) {
    pk_os_lock(&cache->lock);
    struct pk_cached_layout *cached = add_locked(cache, key);
    pk_os_unlock(&cache->lock);
    return cached;
}

bool pk_layout_cache_find(struct pk_layout_cache *cache, uint64_t key, struct pk_candidates *candidates,
                          struct pk_cached_layout **added) {
    candidates->count = 0;
    pk_os_lock(&cache->lock);
    for (struct pk_cached_layout *c = cache->newest; c && candidates->count < PK_MAX_CANDIDATES;
         c = c->older) {
        if (c->key != key || c->state > PK_LAYOUT_READY) continue;
        c->n_users++;
        candidates->layouts[candidates->count++] = c;
    }
    *added = candidates->count ? NULL : add_locked(cache, key);
    pk_os_unlock(&cache->lock);
    return candidates->count || *added;
}

static void grow_locked(struct pk_layout_cache *cache, struct pk_cached_layout *cached, size_t more_bytes) {
    cached->size_bytes += more_bytes;
    cache->size_bytes += more_bytes;
    cache->largest_bytes = PK_MAX(cache->largest_bytes, cached->size_bytes);
}

static void announce(struct pk_layout_cache *cache, struct pk_cached_layout *cached,
                     enum pk_layout_state state, size_t more_bytes) {
    pk_os_lock(&cache->lock);
    cached->state = state;
    grow_locked(cache, cached, more_bytes);
    pk_os_wake_all(&cache->state_changed);
    pk_os_unlock(&cache->lock);
}

bool pk_layout_cache_load(struct pk_layout_cache *cache, struct pk_cached_layout *cached,
                          const struct pk_raw_header *header, struct pk_input *in, struct pk_error *err) {
    bool ok = pk_raw_layout_load(&cached->layout, header, in, err);
    announce(cache, cached, ok ? PK_LAYOUT_NAMING : PK_LAYOUT_BAD,
             sizeof *cached + cached->layout.size_bytes);
    if (!ok) return false;
    ok = pk_raw_layout_find_names(&cached->layout, cache->names, err);
    if (!ok) cached->fault = *err;
    announce(cache, cached, ok ? PK_LAYOUT_READY : PK_LAYOUT_BAD, header->n_records * sizeof *cached->claims);
    return ok;
}

static enum pk_layout_state await_state_after(struct pk_layout_cache *cache, struct pk_cached_layout *cached,
                                              enum pk_layout_state unfinished) {
    pk_os_lock(&cache->lock);
    while (cached->state <= unfinished) pk_os_wait(&cache->state_changed, &cache->lock);
    enum pk_layout_state state = cached->state;
    pk_os_unlock(&cache->lock);
    return state;
}

bool pk_layout_cache_await_records(struct pk_layout_cache *cache, struct pk_cached_layout *cached) {
    return await_state_after(cache, cached, PK_LAYOUT_LOADING) <= PK_LAYOUT_READY;
}

bool pk_layout_cache_await_names(struct pk_layout_cache *cache, struct pk_cached_layout *cached) {
    pk_name_table_help(cache->names);
    return await_state_after(cache, cached, PK_LAYOUT_NAMING) == PK_LAYOUT_READY;
}

/* The borrower's last ones, unless another has had them since, or else the first that are free. */
static struct pk_raw_sums *choose_sums(struct pk_cached_layout *cached, unsigned n_workers,
                                       const void *borrower) {
    for (unsigned i = 0; i < n_workers && cached->sums[i].last_borrower; i++)
        if (cached->sums[i].last_borrower == borrower) return &cached->sums[i];
    struct pk_raw_sums *sums = cached->sums;
    while (sums->is_lent) sums++;
    return sums;
}

struct pk_raw_sums *pk_layout_cache_borrow_sums(struct pk_layout_cache *cache,
                                                struct pk_cached_layout *cached, const void *borrower) {
    const struct pk_raw_header *header = &cached->layout.header;
    pk_os_lock(&cache->lock);
    struct pk_raw_sums *sums = choose_sums(cached, cache->n_workers, borrower);
    sums->is_lent = true;
    sums->last_borrower = borrower;
    if (!sums->counters) grow_locked(cache, cached, sums_size(header));
    pk_os_unlock(&cache->lock);
    if (!sums->counters && !(sums->counters = pk_pages_alloc(sums_size(header)))) {
        pk_layout_cache_return_sums(cache, sums);
        return NULL;
    }
    sums->bitmaps = (uint8_t *)(sums->counters + header->n_counters);
    return sums;
}

void pk_layout_cache_return_sums(struct pk_layout_cache *cache, struct pk_raw_sums *sums) {
    pk_os_lock(&cache->lock);
    sums->is_lent = false;
    pk_os_unlock(&cache->lock);
}

void pk_layout_cache_release(struct pk_layout_cache *cache, struct pk_cached_layout *cached, bool was_used) {
    pk_os_lock(&cache->lock);
    cached->n_users--;
    if (was_used) {
        struct pk_cached_layout **link = &cache->newest;
        while (*link != cached) link = &(*link)->older;
        *link = cached->older;
        cached->older = cache->newest;
        cache->newest = cached;
    }
    pk_os_unlock(&cache->lock);
}

struct pk_cached_layout *pk_layout_cache_evict(struct pk_layout_cache *cache, bool emptying) {
    pk_os_lock(&cache->lock);
    struct pk_cached_layout **oldest_unused = NULL, *evicted = NULL;
    if (emptying || cache->n_layouts > MAX_LAYOUTS ||
        cache->size_bytes > PK_MAX(BUDGET_BYTES, LARGEST_LAYOUTS_KEPT * cache->largest_bytes))
        for (struct pk_cached_layout **link = &cache->newest; *link; link = &(*link)->older)
            if ((*link)->n_users == 0) oldest_unused = link;
    if (oldest_unused) {
        evicted = *oldest_unused;
        *oldest_unused = evicted->older;
        cache->n_layouts--;
        cache->size_bytes -= evicted->size_bytes;
    }
    pk_os_unlock(&cache->lock);
    return evicted;
}

void pk_cached_layout_free(struct pk_cached_layout *cached, unsigned n_workers) {
    for (unsigned i = 0; i < n_workers; i++)
        pk_pages_free(cached->sums[i].counters, sums_size(&cached->layout.header));
    pk_raw_layout_deinit(&cached->layout);
    free(cached->claims);
    pk_vec_deinit(&cached->site_targets);
    free(cached);
}
