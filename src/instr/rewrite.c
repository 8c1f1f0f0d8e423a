#include "instr/rewrite.h"

#include "base/sort.h"
#include "instr/formats/evidence.h"
#include "instr/model/profile.h"

static bool change_counts(pk_instr_profile *profile, struct pk_instr_record *record,
                          const struct pk_instr_change *change) {
    const struct pk_instr_extras *old = record->extras;
    record->hash = change->hash;
    record->n_counters = change->n_counters;
    record->counters = pk_arena_copy(&profile->arena, change->counters, change->n_counters, sizeof(uint64_t));
    record->extras = NULL;
    if (!record->counters) return false;
    if (!pk_record_add_empty_sites(record, change->n_sites, &profile->arena)) return false;
    for (unsigned kind = 0; old && record->extras && kind < PK_VALUE_KINDS; kind++)
        for (uint32_t i = 0; change->old_sites[kind] && i < change->n_sites[kind]; i++)
            if (change->old_sites[kind][i] < old->n_sites[kind])
                record->extras->sites[kind][i] = old->sites[kind][change->old_sites[kind][i]];
    return true;
}

static bool apply(pk_instr_profile *profile, const struct pk_instr_change *change, struct pk_map *new_hashes,
                  struct pk_error *err) {
    bool is_added = change->index == profile->records.count;
    if (is_added && !pk_vec_push(&profile->records, (struct pk_instr_record){0})) return pk_fail_nomem(err);
    struct pk_instr_record *record = &profile->records.items[change->index];
    if (change->counters && !change_counts(profile, record, change)) return pk_fail_nomem(err);
    if (!change->name.len) return true;
    const struct pk_name *name =
        pk_name_table_add(&profile->names, change->name, pk_name_hash(change->name), err);
    if (!name) return false;
    if (!is_added && !pk_map_put(new_hashes, record->name_hash, name->hash)) return pk_fail_nomem(err);
    record->name = pk_name_text(name);
    record->name_hash = name->hash;
    return true;
}

static void unlink_records(pk_instr_profile *profile) {
    for (size_t i = 0; i < profile->records.count; i++)
        pk_name_of_text(profile->records.items[i].name)->first_record = 0;
}

/* Each name's records form a list by rising hash. */
static bool link_records(pk_instr_profile *profile) {
    struct pk_instr_record *records = profile->records.items;
    size_t n = profile->records.count;
    struct pk_keyed *order = calloc(n + 1, sizeof *order);
    for (size_t i = 0; order && i < n; i++) order[i] = (struct pk_keyed){~records[i].hash, i};
    bool ok = order && pk_sort_keyed(order, n);
    for (size_t i = 0; ok && i < n; i++) {
        struct pk_instr_record *record = &records[order[i].value];
        struct pk_name *name = pk_name_of_text(record->name);
        record->next = name->first_record;
        record->follows = false;
        if (record->next) records[record->next - 1].follows = true;
        name->first_record = (uint32_t)order[i].value + 1;
    }
    free(order);
    return ok;
}

static void follow(const struct pk_map *new_hashes, uint64_t *name_hash) {
    uint64_t new_hash = pk_map_get(new_hashes, *name_hash);
    if (new_hash) *name_hash = new_hash;
}

static void rename_references(pk_instr_profile *profile, const struct pk_map *new_hashes) {
    for (size_t i = 0; i < profile->records.count; i++) {
        const struct pk_instr_record *record = &profile->records.items[i];
        for (uint32_t s = 0; s < pk_record_site_count(record, PK_VALUE_CALL_TARGET); s++) {
            const struct pk_instr_site *site = &record->extras->sites[PK_VALUE_CALL_TARGET][s];
            for (uint32_t v = 0; v < site->n_values; v++) follow(new_hashes, &site->values[v].value);
        }
    }
    for (size_t i = 0; i < profile->traces.kept.count; i++) {
        const struct pk_instr_trace *trace = &profile->traces.kept.items[i];
        for (size_t at = 0; at < trace->length; at++) follow(new_hashes, &trace->name_hashes[at]);
    }
}

bool pk_instr_rewrite(pk_instr_profile *profile, const struct pk_instr_change *changes, size_t n_changes,
                      struct pk_error *err) {
    struct pk_map new_hashes = {0};
    bool ok = true;
    unlink_records(profile);
    for (size_t i = 0; ok && i < n_changes; i++) ok = apply(profile, &changes[i], &new_hashes, err);
    if (ok && new_hashes.count) rename_references(profile, &new_hashes);
    pk_map_deinit(&new_hashes);
    if (!ok) return false;
    return link_records(profile) || pk_fail_nomem(err);
}

void pk_instr_retarget(pk_instr_profile *profile, uint32_t raw_version,
                       const struct pk_instr_hashed *functions, size_t n_functions) {
    if (profile->flags & PK_INSTR_IR) return;
    struct pk_evidence evidence = {0};
    for (size_t i = 0; i < n_functions; i++)
        pk_evidence_add(&evidence, functions[i].name, functions[i].hash, false);
    pk_origin_retarget(&profile->origin, raw_version, &evidence);
}
