/* The half of a raw merge that runs in input order. */
#include "instr/merging/raw_merge.h"

enum {
    PREFETCH_DISTANCE = 16,
    SITES_PER_BATCH = 64,
};

/* Leaves `claim->record` zero unless the record's counts are to be added. */
static bool claim_record(struct pk_accumulator *acc, const struct pk_raw_layout *layout, size_t index,
                         const struct pk_raw_function *f, struct pk_claim *claim, struct pk_error *err) {
    enum pk_raw_role role = pk_raw_layout_role(layout, index);
    if (role == PK_RAW_COPY) return true;
    // A copy, as a pointer into `*f` would force all of that out of registers.
    const uint32_t n_sites[PK_VALUE_KINDS] = {f->n_sites[0], f->n_sites[1], f->n_sites[2]};
    struct pk_shape shape = {f->hash, f->n_counters, f->bitmap_size, n_sites, false};
    if (!pk_accumulator_claim(acc, layout->names[index], &shape, claim, err)) return false;
    if (claim->fit != PK_FITS) pk_accumulator_warn_of_misfit(acc, *claim);
    if (role == PK_RAW_UNUSED_RIVAL) *claim = (struct pk_claim){0};
    return true;
}

/* Asks for a later name, and for the first record of a nearer one. */
static PK_ALWAYS_INLINE void prefetch_claim(const pk_instr_profile *profile, struct pk_name *const *names) {
    __builtin_prefetch(&names[PREFETCH_DISTANCE]->first_record);
    uint32_t first_record = names[PREFETCH_DISTANCE / 2]->first_record;
    if (first_record) __builtin_prefetch(&profile->records.items[first_record - 1].hash);
}

/* The first file of a layout finds each function's record in the profile. Later files reuse that. */
static bool claim_records(struct pk_accumulator *acc, struct pk_cached_layout *cached, struct pk_error *err) {
    const struct pk_raw_layout *layout = &cached->layout;
    const struct pk_raw_header *header = &layout->header;
    pk_instr_profile *profile = acc->profile;
    cached->claims = calloc(header->n_records + 1, sizeof *cached->claims);
    if (!cached->claims) return pk_fail_nomem(err);
    if (!pk_accumulator_add_labels(acc, &layout->binary_ids, &layout->vtable_names))
        return pk_fail_nomem(err);
    if (profile->records.count == 0 && !pk_vec_reserve(&profile->records, header->n_records))
        return pk_fail_nomem(err);

    struct pk_evidence evidence = {0};
    for (size_t i = 0; i < header->n_records; i++) {
        struct pk_raw_function f = pk_raw_layout_function(layout, i);
        if (i + PREFETCH_DISTANCE < header->n_records) prefetch_claim(profile, layout->names + i);
        if (!claim_record(acc, layout, i, &f, &cached->claims[i], err)) return false;
        if (!(header->flags & PK_INSTR_IR))
            pk_evidence_add(&evidence, pk_name_text(layout->names[i]), f.hash, f.bitmap_size > 0);
    }

    // The claims lead to the names from now on.
    free(cached->layout.names);
    cached->layout.names = NULL;
    if (header->n_records == 0) return true;
    return pk_origin_add(&profile->origin, PK_FILE_INSTR_RAW, header->format->version, header->flags,
                         &evidence, err);
}

static bool list_site_targets(struct pk_accumulator *acc, struct pk_cached_layout *cached) {
    for (uint32_t p = 0; p < cached->layout.profiled.count; p++) {
        const struct pk_raw_profiled *profiled = &cached->layout.profiled.items[p];
        struct pk_claim claim = cached->claims[profiled->index];
        for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
            uint32_t n_sites = profiled->n_sites[kind];
            bool fits =
                pk_claim_takes_extras(claim) && pk_record_site_count(pk_claimed(acc, claim), kind) == n_sites;
            for (uint32_t i = 0; i < n_sites; i++) {
                struct pk_site_target target = {fits ? &pk_claimed(acc, claim)->extras->sites[kind][i] : NULL,
                                                p, kind};
                if (!pk_vec_push(&cached->site_targets, target)) return false;
            }
        }
    }
    return true;
}

static bool take_in_layout(struct pk_accumulator *acc, struct pk_cached_layout *cached,
                           struct pk_error *err) {
    if (!claim_records(acc, cached, err)) return false;
    return list_site_targets(acc, cached) || pk_fail_nomem(err);
}

static struct pk_claim claim_of_site(const struct pk_cached_layout *cached, struct pk_site_target target) {
    return cached->claims[cached->layout.profiled.items[target.profiled].index];
}

/* For a layout's first two files, in which even an empty site decides whether its record counts as merged. */
static void add_every_site(struct pk_accumulator *acc, const struct pk_cached_layout *cached,
                           struct pk_site_walk *walk) {
    for (size_t i = 0; i < cached->site_targets.count; i++) {
        struct pk_instr_site from = pk_site_walk_next(walk);
        struct pk_site_target target = cached->site_targets.items[i];
        if (!target.site) continue;
        struct pk_claim claim = claim_of_site(cached, target);
        claim.is_new &= cached->n_files_added == 0;
        pk_accumulator_add_site(acc, claim, target.kind, target.site, from);
    }
}

/* The profile's sites and their values lie all over memory, so a batch of each is fetched before any is used.
 */
static void add_sites_with_values(struct pk_accumulator *acc, const struct pk_cached_layout *cached,
                                  struct pk_site_walk *walk) {
    const struct pk_site_target *targets = cached->site_targets.items;
    const uint8_t *sizes = walk->size;
    uint64_t weight = pk_input_weight(&acc->inputs[acc->input]);
    for (size_t next = 0; next < cached->site_targets.count;) {
        size_t batch[SITES_PER_BATCH], n = 0;
        for (; n < SITES_PER_BATCH && next < cached->site_targets.count; next++) {
            batch[n] = next;
            n += sizes[next] > 0;
        }
        for (size_t i = 0; i < n; i++) __builtin_prefetch(targets[batch[i]].site);
        for (size_t i = 0; i < n; i++)
            if (targets[batch[i]].site) __builtin_prefetch(targets[batch[i]].site->values);
        for (size_t i = 0; i < n; i++) {
            struct pk_site_target target = targets[batch[i]];
            struct pk_instr_site from = {.values = walk->values, .n_values = sizes[batch[i]]};
            walk->values += from.n_values;
            if (target.site && pk_site_add(&acc->sites, target.site, from, weight))
                pk_claimed(acc, claim_of_site(cached, target))->overflowed = true;
        }
        walk->size = sizes + next;
    }
}

static bool add_trace(struct pk_accumulator *acc, pk_raw_timestamps *timestamps) {
    if (timestamps->count == 0) return true;
    struct pk_arena arena = {0};
    struct pk_instr_trace trace = pk_raw_trace(timestamps, &arena);
    trace.weight = pk_raw_trace_weight(acc);
    struct pk_instr_traces offered = {.kept = {&trace, 1, 1}, .n_seen = 1};
    bool ok = trace.name_hashes && pk_reservoir_offer(&acc->reservoir, &acc->profile->traces, &offered);
    pk_arena_deinit(&arena);
    return ok;
}

enum pk_outcome pk_raw_add_remainder(struct pk_accumulator *acc, struct pk_layout_cache *cache,
                                     struct pk_raw_remainder *remainder, struct pk_error *err) {
    struct pk_cached_layout **modules = remainder->modules.items;
    if (!pk_layout_cache_await_names(cache, modules[0])) {
        *err = modules[0]->fault; // this file has the same bytes as the one that the fault was found in
        return PK_REFUSED;
    }
    if (!pk_accumulator_admit(acc, remainder->flags, remainder->has_records, err)) return PK_REFUSED;

    struct pk_site_walk walk = pk_site_walk_start(&remainder->sites);
    for (size_t i = 0; i < remainder->modules.count; i++) {
        struct pk_cached_layout *module = modules[i];
        if (!module->claims && !take_in_layout(acc, module, err)) return PK_FAILED;
        module->last_input = acc->input;
        if (module->n_files_added < 2)
            add_every_site(acc, module, &walk);
        else
            add_sites_with_values(acc, module, &walk);
        module->n_files_added++;
    }
    if (add_trace(acc, &remainder->timestamps)) return PK_ADDED;
    (void)pk_fail_nomem(err);
    return PK_FAILED;
}
