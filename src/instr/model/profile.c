/* The lifetime of a profile, and the public way to look inside one. */
#include "instr/model/profile.h"

pk_instr_profile *pk_instr_profile_new(void) {
    return calloc(1, sizeof(pk_instr_profile));
}

bool pk_instr_add_vtable_name(pk_instr_profile *profile, struct pk_str name) {
    size_t n_known = profile->vtable_names.strings.count;
    uint32_t id = pk_intern(&profile->vtable_names, name);
    if (id == PK_NO_ID) return false;
    if (id < n_known) return true;
    return pk_map_put(&profile->vtables_by_hash, pk_name_hash(name), id + 1);
}

void pk_instr_close(pk_instr_profile *profile) {
    if (!profile) return;
    pk_vec_deinit(&profile->records);
    pk_name_table_deinit(&profile->names);
    pk_interner_deinit(&profile->binary_ids);
    pk_interner_deinit(&profile->vtable_names);
    pk_map_deinit(&profile->vtables_by_hash);
    for (size_t i = 0; i < profile->traces.kept.count; i++) free(profile->traces.kept.items[i].name_hashes);
    pk_vec_deinit(&profile->traces.kept);
    pk_arena_deinit(&profile->arena);
    free(profile);
}

uint64_t pk_instr_flags(const pk_instr_profile *profile) {
    return profile->flags;
}

size_t pk_instr_record_count(const pk_instr_profile *profile) {
    return profile->records.count;
}

const pk_instr_record *pk_instr_record_at(const pk_instr_profile *profile, size_t index) {
    return index < profile->records.count ? &profile->records.items[index] : NULL;
}

const pk_instr_record *pk_instr_find_next(const pk_instr_profile *profile, const pk_instr_record *record) {
    return pk_record_next(profile, record);
}

struct pk_str pk_instr_name_of(const pk_instr_profile *profile, uint64_t name_hash) {
    const struct pk_name *function = pk_name_table_find(&profile->names, name_hash);
    if (function && function->first_record) return pk_name_text(function);
    uint64_t vtable = pk_map_get(&profile->vtables_by_hash, name_hash);
    return vtable ? profile->vtable_names.strings.items[vtable - 1] : (struct pk_str){0};
}

struct pk_str pk_instr_record_name(const pk_instr_record *record) {
    return record->name;
}

uint64_t pk_instr_record_hash(const pk_instr_record *record) {
    return record->hash;
}

const uint64_t *pk_instr_record_counters(const pk_instr_record *record, size_t *n_counters) {
    *n_counters = record->n_counters;
    return record->counters;
}

const uint8_t *pk_instr_record_bitmap(const pk_instr_record *record, size_t *size_bytes) {
    *size_bytes = pk_record_bitmap_size(record);
    return *size_bytes ? record->extras->bitmap : NULL;
}

size_t pk_instr_record_site_count(const pk_instr_record *record, enum pk_value_kind kind) {
    return (unsigned)kind < PK_VALUE_KINDS ? pk_record_site_count(record, kind) : 0;
}

const struct pk_instr_value *pk_instr_record_values(const pk_instr_record *record, enum pk_value_kind kind,
                                                    size_t site, size_t *n_values) {
    *n_values = 0;
    if (site >= pk_instr_record_site_count(record, kind)) return NULL;
    *n_values = record->extras->sites[kind][site].n_values;
    return record->extras->sites[kind][site].values;
}
