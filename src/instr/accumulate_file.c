/* Adds an input that was read into records. */
#include "base/md5.h"
#include "base/str.h"
#include "instr/accumulator.h"

enum {
    HASH_BATCH = 512,
    PREFETCH_DISTANCE = 8,
};

struct new_names {
    struct pk_str texts[HASH_BATCH];
    size_t records[HASH_BATCH];
    size_t count;
};

static bool fail_for_hash(const struct pk_instr_record *record, struct pk_error *err) {
    return pk_fail(err, PK_ERR_MALFORMED, "damaged: the name '%s' does not match its stored hash",
                   pk_excerpt(record->name).text);
}

static bool add_new_names(struct pk_accumulator *acc, const struct pk_instr_file *file,
                          struct new_names *batch, struct pk_error *err) {
    uint64_t hashes[HASH_BATCH];
    pk_md5_many(pk_cpu_level(), batch->texts, batch->count, hashes);
    for (size_t i = 0; i < batch->count; i++) {
        const struct pk_instr_record *record = &file->records.items[batch->records[i]];
        if (hashes[i] != record->name_hash) return fail_for_hash(record, err);
        struct pk_name *name = pk_name_table_add(&acc->profile->names, record->name, hashes[i], err);
        if (!name) return false;
        acc->names_of_file.items[batch->records[i]] = name;
    }
    batch->count = 0;
    return true;
}

/* Checks each stored hash too: a name that equals a known one with that hash needs no hashing. */
static bool find_names(struct pk_accumulator *acc, const struct pk_instr_file *file, struct pk_error *err) {
    struct pk_name_table *table = &acc->profile->names;
    const struct pk_instr_record *records = file->records.items;
    size_t n = file->records.count;
    if (!pk_vec_reserve(&acc->names_of_file, n) || !pk_map_reserve(&table->by_hash, n))
        return pk_fail_nomem(err);
    struct new_names batch;
    batch.count = 0;
    for (size_t i = 0; i < n; i++) {
        if (i + PREFETCH_DISTANCE < n)
            __builtin_prefetch(&table->by_hash.slots[pk_map_home(&table->by_hash,
                                                                 records[i + PREFETCH_DISTANCE].name_hash)]);
        struct pk_name *name = acc->names_of_file.items[i] = pk_name_table_find(table, records[i].name_hash);
        if (name && pk_str_equal(pk_name_text(name), records[i].name)) continue;
        batch.texts[batch.count] = records[i].name;
        batch.records[batch.count++] = i;
        if (batch.count == HASH_BATCH && !add_new_names(acc, file, &batch, err)) return false;
    }
    return add_new_names(acc, file, &batch, err);
}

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
            pk_accumulator_add_site(acc, claim, kind, i, from->sites[kind][i]);
    }
}

static bool add_record(struct pk_accumulator *acc, struct pk_name *name, const struct pk_instr_record *from,
                       struct pk_error *err) {
    static const uint32_t no_sites[PK_VALUE_KINDS];
    struct pk_shape shape = {from->hash, from->n_counters, pk_record_bitmap_size(from),
                             from->extras ? from->extras->n_sites : no_sites, pk_record_is_pseudo(from)};
    struct pk_claim claim;
    if (!pk_accumulator_claim(acc, name, &shape, &claim, err)) return false;
    if (claim.fit != PK_FITS) pk_accumulator_warn_of_misfit(acc, claim, &shape);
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

static bool add_origin(struct pk_accumulator *acc, const struct pk_instr_file *file, struct pk_error *err) {
    struct pk_evidence evidence = {0};
    for (size_t i = 0; !(file->flags & PK_INSTR_IR) && i < file->records.count; i++) {
        const struct pk_instr_record *record = &file->records.items[i];
        pk_evidence_add(&evidence, record->name, record->hash, pk_record_bitmap_size(record) > 0);
    }
    return file->records.count == 0 ||
           pk_origin_add(&acc->profile->origin, file->type, file->version, file->flags, &evidence, err);
}

static enum pk_outcome add_locked(struct pk_accumulator *acc, struct pk_instr_file *file,
                                  struct pk_error *err) {
    if (!find_names(acc, file, err) || !pk_accumulator_admit(acc, file->flags, file->records.count > 0, err))
        return PK_REFUSED;
    if (!add_origin(acc, file, err)) return PK_FAILED;
    for (size_t i = 0; i < file->records.count; i++)
        if (!add_record(acc, acc->names_of_file.items[i], &file->records.items[i], err)) return PK_FAILED;
    // A raw file's trace is one run, so it takes the input's weight. Others have their weights already.
    if (file->type == PK_FILE_INSTR_RAW && file->traces.kept.count)
        file->traces.kept.items[0].weight = pk_input_weight(&acc->inputs[acc->input]);
    bool ok = (pk_accumulator_add_labels(acc, &file->binary_ids, &file->vtable_names) &&
               pk_reservoir_offer(&acc->reservoir, &acc->profile->traces, &file->traces)) ||
              pk_fail_nomem(err);
    return ok ? PK_ADDED : PK_FAILED;
}

enum pk_outcome pk_accumulator_add_file(struct pk_accumulator *acc, struct pk_instr_file *file,
                                        struct pk_error *err) {
    pthread_mutex_lock(&acc->profile->names.lock);
    enum pk_outcome outcome = add_locked(acc, file, err);
    pthread_mutex_unlock(&acc->profile->names.lock);
    return outcome;
}
