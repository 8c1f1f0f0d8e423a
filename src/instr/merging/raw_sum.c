/* The half of a raw merge that runs in parallel. */
#include "instr/merging/raw_merge.h"

/* A file holds the layouts of all its modules in the cache at once, and the cache is searched linearly. So a
 * file with more modules than this is read into records instead. */
enum {
    MAX_MODULES = 512
};

struct module_reader {
    struct pk_raw_worker *worker;
    struct pk_input *in;
    struct pk_raw_header header;
    struct pk_raw_counts *counts;
    bool has_impossible_count;
    struct pk_error *err;
};

/* Compares the module with a known layout. Its counters lie between its records and its names, so they are
 * read on the way. */
static enum pk_raw_match compare(struct module_reader *r, struct pk_cached_layout *cached) {
    if (!pk_layout_cache_await_records(r->worker->cache, cached)) return PK_RAW_DIFFERENT;
    enum pk_raw_match match = pk_raw_layout_compare_records(&cached->layout, &r->header, r->in,
                                                            r->worker->targets.addresses.items, r->err);
    if (match != PK_RAW_SAME) return match;
    if (!pk_raw_counts_read(r->counts, &r->header, r->in, r->err)) return PK_RAW_UNREADABLE;
    return pk_raw_layout_compare_names(&cached->layout, &r->header, r->in, r->err);
}

static enum pk_raw_match choose(struct module_reader *r, const struct pk_candidates *candidates,
                                struct pk_cached_layout **chosen) {
    enum pk_raw_match match = PK_RAW_DIFFERENT;
    for (size_t i = 0; i < candidates->count; i++) {
        struct pk_cached_layout *candidate = candidates->layouts[i];
        if (match == PK_RAW_DIFFERENT) {
            match = compare(r, candidate);
            if (match == PK_RAW_SAME) *chosen = candidate;
        }
        if (*chosen != candidate) pk_layout_cache_release(r->worker->cache, candidate, false);
    }
    return match;
}

/* Reads the counts too. Even on failure, the caller is a user of `*cached` if it is set. */
static bool find_layout(struct module_reader *r, struct pk_cached_layout **cached) {
    struct pk_raw_worker *worker = r->worker;
    uint64_t key = pk_raw_layout_key(&r->header);
    struct pk_candidates candidates;
    if (!pk_layout_cache_find(worker->cache, key, &candidates, cached)) return pk_fail_nomem(r->err);
    enum pk_raw_match match = choose(r, &candidates, cached);
    if (match != PK_RAW_DIFFERENT) return match == PK_RAW_SAME;

    if (!*cached) *cached = pk_layout_cache_add(worker->cache, key);
    if (!*cached) return pk_fail_nomem(r->err);
    if (!pk_layout_cache_load(worker->cache, *cached, &r->header, r->in, r->err)) return false;
    pk_raw_layout_own_addresses(&(*cached)->layout, worker->targets.addresses.items);
    return pk_raw_counts_read(r->counts, &r->header, r->in, r->err);
}

static bool read_module(struct module_reader *r, struct pk_raw_remainder *remainder, uint64_t *offset) {
    struct pk_raw_worker *worker = r->worker;
    size_t module = remainder->modules.count;
    if (!pk_raw_add_flags(&remainder->flags, remainder->has_records, &r->header, r->err)) return false;
    remainder->has_records |= r->header.n_records > 0;
    if (module == worker->counts.count && !pk_vec_push(&worker->counts, (struct pk_raw_counts){0}))
        return pk_fail_nomem(r->err);
    if (!pk_vec_reserve(&worker->targets.addresses, r->header.n_records + 1)) return pk_fail_nomem(r->err);
    if (!pk_vec_reserve(&remainder->modules, 1)) return pk_fail_nomem(r->err);
    r->counts = &worker->counts.items[module];

    struct pk_cached_layout *cached = NULL;
    bool found = find_layout(r, &cached);
    if (!cached) return false;
    remainder->modules.items[remainder->modules.count++] = cached;
    if (!found) return false;

    const struct pk_raw_layout *layout = &cached->layout;
    r->has_impossible_count = !pk_raw_counts_are_possible(r->counts, layout);
    if (!pk_raw_counts_add_timestamps(r->counts, layout, &remainder->timestamps))
        return pk_fail_nomem(r->err);
    if (!pk_raw_values_read(&remainder->sites, &worker->targets, layout, &r->header, r->counts->generation,
                            r->in, offset, r->err))
        return false;
    return pk_raw_skip_padding(r->in, offset, r->err);
}

static void add_counts(struct pk_raw_sums *sums, struct pk_raw_counts *counts,
                       const struct pk_raw_header *header, uint64_t weight) {
    uint64_t *counters = counts->counters.items;
    bool saturated = false; // it shows in the sums, which are then above the ceiling
    for (size_t i = 0; weight != 1 && i < header->n_counters; i++)
        counters[i] = pk_mul_saturating(counters[i], weight, &saturated);
    pk_raw_sums_add(sums, counters, counts->bitmaps.items, header);
}

/* Whether the file can go on while another thread still checks the names of its layout. If those are bad, the
 * layout's sums are dropped and its error is reported. That is right only for a file with no other module and
 * no other fault, in which the layout lies where it did in its own file. */
static bool can_leave_names(const struct pk_raw_remainder *remainder, const struct pk_raw_header *header,
                            bool is_sound) {
    if (!is_sound || remainder->modules.count != 1) return false;
    const struct pk_raw_header *known = &remainder->modules.items[0]->layout.header;
    return known->records.offset == header->records.offset && known->names.offset == header->names.offset;
}

/* For a little more than the file before had, which saves growing step by step. */
static bool make_room_for_sites(struct pk_flat_sites *sites, const struct pk_raw_worker *worker) {
    if (!pk_vec_reserve(&sites->sizes, worker->n_last_sites + worker->n_last_sites / 8)) return false;
    return pk_vec_reserve(&sites->values, worker->n_last_values + worker->n_last_values / 8);
}

enum pk_raw_result pk_raw_sum_file(struct pk_raw_worker *worker, struct pk_input *in, uint64_t weight,
                                   struct pk_raw_remainder *remainder, struct pk_error *err) {
    struct module_reader r = {.worker = worker, .in = in, .err = err};
    if (!make_room_for_sites(&remainder->sites, worker)) {
        (void)pk_fail_nomem(err);
        return PK_RAW_BAD;
    }
    bool is_sound = true;
    for (uint64_t offset = 0; is_sound && offset < in->size;) {
        is_sound = pk_raw_header_read(&r.header, in, offset, worker->correlator, err);
        if (!is_sound) break;
        if (r.header.uniform.size || remainder->modules.count == MAX_MODULES) return PK_RAW_UNSUITED;
        is_sound = read_module(&r, remainder, &offset);
        if (r.has_impossible_count) return PK_RAW_UNSUITED;
    }
    for (size_t i = 0; !can_leave_names(remainder, &r.header, is_sound) && i < remainder->modules.count; i++)
        if (!pk_layout_cache_await_names(worker->cache, remainder->modules.items[i])) return PK_RAW_UNSUITED;
    if (!is_sound) return PK_RAW_BAD;
    worker->n_last_sites = remainder->sites.sizes.count;
    worker->n_last_values = remainder->sites.values.count;

    for (size_t i = 0; i < remainder->modules.count; i++) {
        struct pk_cached_layout *cached = remainder->modules.items[i];
        struct pk_raw_sums *sums = pk_layout_cache_borrow_sums(worker->cache, cached, worker);
        if (!sums) {
            (void)pk_fail_nomem(err); // which fails the whole merge
            return PK_RAW_BAD;
        }
        add_counts(sums, &worker->counts.items[i], &cached->layout.header, weight);
        pk_layout_cache_return_sums(worker->cache, sums);
    }
    return PK_RAW_SUMMED;
}

void pk_raw_remainder_clear(struct pk_raw_remainder *remainder, struct pk_layout_cache *cache) {
    for (size_t i = 0; i < remainder->modules.count; i++)
        pk_layout_cache_release(cache, remainder->modules.items[i], true);
    pk_vec_deinit(&remainder->modules);
    pk_flat_sites_deinit(&remainder->sites);
    pk_vec_deinit(&remainder->timestamps);
    *remainder = (struct pk_raw_remainder){0};
}

void pk_raw_worker_deinit(struct pk_raw_worker *worker) {
    for (size_t i = 0; i < worker->counts.count; i++) pk_raw_counts_deinit(&worker->counts.items[i]);
    pk_vec_deinit(&worker->counts);
    pk_raw_targets_deinit(&worker->targets);
}
