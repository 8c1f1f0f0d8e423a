/* Adds an input that was read into records. */
#include "instr/merging/accumulator.h"

enum {
    MAX_RUN = 128,          // few enough records to stay in the cache between the passes over them
    MAX_SPOILED_NAMED = 10, // in the warnings about one input
};

/* An input without uniform counts says nothing of them, so the sum has none either. */
static bool add_uniform_counts(struct pk_accumulator *acc, struct pk_claim claim,
                               const struct pk_instr_record *from, uint64_t weight) {
    struct pk_instr_record *record = pk_claimed(acc, claim);
    const uint64_t *counts = from->extras ? from->extras->uniform : NULL;
    if (!counts) {
        if (record->extras) record->extras->uniform = NULL;
        return true;
    }
    if (claim.is_new) {
        if (!pk_record_extras(record, &acc->profile->arena)) return false;
        record->extras->uniform = pk_arena_array(&acc->profile->arena, uint64_t, record->n_counters);
        if (!record->extras->uniform) return false;
    }
    uint64_t *sums = record->extras ? record->extras->uniform : NULL;
    for (uint32_t i = 0; sums && i < record->n_counters; i++)
        sums[i] = pk_add_saturating(sums[i], pk_mul_saturating(counts[i], weight, &record->overflowed),
                                    &record->overflowed);
    return true;
}

static void add_extras(struct pk_accumulator *acc, struct pk_claim claim,
                       const struct pk_instr_extras *from) {
    struct pk_instr_record *record = pk_claimed(acc, claim);
    pk_record_add_bitmap_bits(record, from->bitmap);
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++) {
        if (pk_record_site_count(record, kind) != from->n_sites[kind]) continue;
        for (uint32_t i = 0; i < from->n_sites[kind]; i++)
            pk_accumulator_add_site(acc, claim, kind, &record->extras->sites[kind][i], from->sites[kind][i]);
    }
}

static bool add_record(struct pk_accumulator *acc, const struct pk_instr_record *from, struct pk_error *err) {
    static const uint32_t no_sites[PK_VALUE_KINDS];
    struct pk_shape shape = {from->hash, from->n_counters, pk_record_bitmap_size(from),
                             from->extras ? from->extras->n_sites : no_sites, pk_record_is_pseudo(from)};
    struct pk_claim claim;
    if (!pk_accumulator_claim(acc, pk_name_of_text(from->name), &shape, &claim, err)) return false;

    if (claim.fit != PK_FITS) pk_accumulator_warn_of_misfit(acc, claim);
    if (!pk_claim_takes_counters(claim)) return true;

    struct pk_instr_record *record = pk_claimed(acc, claim);
    record->last_input = acc->input;
    uint64_t weight = pk_input_weight(&acc->inputs[acc->input]);
    if (shape.is_pseudo && !claim.is_new) {
        record->counters[0] = PK_MAX(record->counters[0], from->counters[0]); // hot outranks warm
        return true;
    }
    if (shape.is_pseudo || (claim.is_new && weight == 1))
        memcpy(record->counters, from->counters, from->n_counters * sizeof *from->counters);
    else
        pk_record_add_counters(record, from->counters, weight);
    if (from->extras && pk_claim_takes_extras(claim)) add_extras(acc, claim, from->extras);
    return add_uniform_counts(acc, claim, from, weight) || pk_fail_nomem(err);
}

/* Most records of an indexed input come in the same order as the profile's, and have only counters, which lie
 * end to end on both sides. This gives the length of such a run of records, from `from` on. */
static size_t plain_run(const struct pk_accumulator *acc, const struct pk_instr_record *from, size_t n_left) {
    if (!pk_accumulator_likely_record(acc, from->name.ptr, from->hash)) return 0;
    const struct pk_instr_record *to = &acc->profile->records.items[acc->likely_next];
    size_t n = 0, n_counters = 0,
           limit = PK_MIN(PK_MIN(n_left, MAX_RUN), acc->profile->records.count - acc->likely_next);
    while (n < limit) {
        if (to[n].name.ptr != from[n].name.ptr || to[n].hash != from[n].hash) break;
        if (to[n].n_counters != from[n].n_counters || to[n].extras || from[n].extras) break;
        if (to[n].counters != to->counters + n_counters || from[n].counters != from->counters + n_counters)
            break;
        PK_PREFETCH_AHEAD(&from[n], 1024);
        PK_PREFETCH_AHEAD(&to[n], 1024);
        n_counters += from[n++].n_counters;
    }
    return n;
}

/* One loop for the counters of many records, as a loop for each would be mispredicted for most. If a count is
 * large enough to overflow or to be a mark, it undoes the sums and returns false. */
static bool add_run(struct pk_accumulator *acc, const struct pk_instr_record *from, size_t n) {
    struct pk_instr_record *to = &acc->profile->records.items[acc->likely_next];
    uint64_t *sums = to->counters, bits = 0;
    const uint64_t *counts = from->counters;
    size_t n_counters = (size_t)(from[n - 1].counters - counts) + from[n - 1].n_counters;
    for (size_t i = 0; i < n_counters; i++) {
        bits |= sums[i] | counts[i];
        sums[i] += counts[i];
    }
    if (bits >> 62) {
        for (size_t i = 0; i < n_counters; i++) sums[i] -= counts[i];
        return false;
    }
    for (size_t i = 0; i < n; i++) to[i].last_input = acc->input;
    acc->likely_next += n;
    return true;
}

static bool add_records(struct pk_accumulator *acc, const pk_instr_records *records, struct pk_error *err) {
    if (acc->profile->records.count == 0 && !pk_vec_reserve(&acc->profile->records, records->count))
        return pk_fail_nomem(err);
    bool is_weighted = pk_input_weight(&acc->inputs[acc->input]) != 1;
    acc->likely_next = 0;
    for (size_t i = 0; i < records->count;) {
        size_t n = is_weighted ? 0 : plain_run(acc, &records->items[i], records->count - i);
        if (n > 0 && add_run(acc, &records->items[i], n)) {
            i += n;
            continue;
        }
        for (size_t end = i + PK_MAX(n, 1); i < end; i++)
            if (!add_record(acc, &records->items[i], err)) return false;
    }
    return true;
}

static bool add_origin(struct pk_accumulator *acc, const struct pk_instr_file *file, struct pk_error *err) {
    if (file->is_intermediate) return pk_origin_join(&acc->profile->origin, &file->origin, err);
    struct pk_evidence evidence = {0};
    for (size_t i = 0; !(file->flags & PK_INSTR_IR) && i < file->records.count; i++) {
        const struct pk_instr_record *record = &file->records.items[i];
        pk_evidence_add(&evidence, record->name, record->hash, pk_record_bitmap_size(record) > 0);
    }
    if (file->records.count == 0) return true;
    return pk_origin_add(&acc->profile->origin, file->type, file->version, file->flags, &evidence, err);
}

static void warn_of_spoiled(const struct pk_accumulator *acc, const struct pk_instr_file *file) {
    const char *path = acc->inputs[acc->input].path;
    size_t n_named = PK_MIN(file->spoiled.count, MAX_SPOILED_NAMED);
    for (size_t i = 0; i < n_named; i++) {
        struct pk_error problem;
        pk_describe_spoiled(&problem, &file->spoiled.items[i]);
        pk_warn(acc->warner, PK_ERR_LOSS, "%s: %s; this run of the function is left out", path,
                problem.message);
    }
    if (file->spoiled.count > n_named)
        pk_warn(acc->warner, PK_ERR_LOSS, "%s: %s more functions are left out for the same reason", path,
                pk_grouped(file->spoiled.count - n_named).text);
}

static bool add_admitted_file(struct pk_accumulator *acc, struct pk_instr_file *file, struct pk_error *err) {
    warn_of_spoiled(acc, file);
    if (!add_origin(acc, file, err)) return false;
    if (!add_records(acc, &file->records, err)) return false;
    if (!pk_accumulator_add_labels(acc, &file->binary_ids, &file->vtable_names)) return pk_fail_nomem(err);
    if (file->type == PK_FILE_INSTR_RAW && file->traces.kept.count)
        file->traces.kept.items[0].weight = pk_raw_trace_weight(acc);
    return pk_reservoir_offer(&acc->reservoir, &acc->profile->traces, &file->traces) || pk_fail_nomem(err);
}

enum pk_outcome pk_accumulator_add_file(struct pk_accumulator *acc, struct pk_instr_file *file,
                                        struct pk_error *err) {
    if (!pk_accumulator_admit(acc, file->flags, file->records.count > 0, err)) return PK_REFUSED;
    return add_admitted_file(acc, file, err) ? PK_ADDED : PK_FAILED;
}
