#include "instr/merging/rename_references.h"

#include "base/num.h"
#include "base/str.h"
#include "names/renames.h"

struct renaming {
    pk_instr_profile *profile;
    const pk_renames *renames;
    struct pk_map new_hashes; /* by the old hash, where they differ */
};

static bool note_name(struct renaming *renaming, struct pk_str name, struct pk_str *new_name) {
    *new_name = pk_renames_apply(renaming->renames, name);
    if (!new_name->ptr) return false;
    return pk_str_equal(name, *new_name) ||
           pk_map_put(&renaming->new_hashes, pk_name_hash(name), pk_name_hash(*new_name));
}

/* The table still has the names that the inputs had. */
static bool note_functions(struct renaming *renaming) {
    const struct pk_name_table *names = &renaming->profile->names;
    for (size_t slot = 0; slot < names->by_hash.capacity; slot++) {
        const struct pk_name *name = pk_name_in_slot(names, slot);
        struct pk_str new_name;
        // Any other that has a record is only the result of a renaming, or was left as it is.
        bool may_change = name && (name->was_renamed || !name->first_record);
        if (may_change && !note_name(renaming, pk_name_text(name), &new_name)) return false;
    }
    return true;
}

static bool rename_vtables(struct renaming *renaming) {
    pk_instr_profile *profile = renaming->profile;
    struct pk_interner old = profile->vtable_names;
    profile->vtable_names = (struct pk_interner){0};
    pk_map_clear(&profile->vtables_by_hash);
    bool ok = true;
    for (size_t i = 0; ok && i < old.strings.count; i++) {
        struct pk_str name;
        ok = note_name(renaming, old.strings.items[i], &name) && pk_instr_add_vtable_name(profile, name);
    }
    pk_interner_deinit(&old);
    return ok;
}

static bool rename_hash(const struct renaming *renaming, uint64_t *hash) {
    uint64_t new_hash = pk_map_get(&renaming->new_hashes, *hash);
    if (new_hash) *hash = new_hash;
    return new_hash != 0;
}

/* Adds up the values that have become equal, except 0, which stands for any unknown target. */
static void combine_values(struct pk_instr_record *record, struct pk_instr_site *site) {
    uint32_t n_kept = 0;
    for (uint32_t i = 0; i < site->n_values; i++) {
        struct pk_instr_value value = site->values[i];
        uint32_t at = value.value ? 0 : n_kept;
        while (at < n_kept && site->values[at].value != value.value) at++;
        if (at == n_kept)
            site->values[n_kept++] = value;
        else
            site->values[at].count =
                pk_add_saturating(site->values[at].count, value.count, &record->overflowed);
    }
    site->n_values = n_kept;
}

static void rename_sites(const struct renaming *renaming, struct pk_instr_record *record, unsigned kind) {
    for (uint32_t i = 0; i < pk_record_site_count(record, kind); i++) {
        struct pk_instr_site *site = &record->extras->sites[kind][i];
        bool has_changed = false;
        for (uint32_t v = 0; v < site->n_values; v++)
            has_changed |= rename_hash(renaming, &site->values[v].value);
        if (!has_changed) continue;
        combine_values(record, site);
        record->extras->sites_merged[kind] = true; // so that they are sorted again
    }
}

bool pk_instr_rename_references(pk_instr_profile *profile, const pk_renames *renames) {
    struct renaming renaming = {.profile = profile, .renames = renames};
    bool ok = note_functions(&renaming) && rename_vtables(&renaming);
    for (size_t i = 0; ok && i < profile->records.count; i++) {
        rename_sites(&renaming, &profile->records.items[i], PK_VALUE_CALL_TARGET);
        rename_sites(&renaming, &profile->records.items[i], PK_VALUE_VTABLE);
    }
    for (size_t i = 0; ok && i < profile->traces.kept.count; i++) {
        const struct pk_instr_trace *trace = &profile->traces.kept.items[i];
        for (size_t at = 0; at < trace->length; at++) rename_hash(&renaming, &trace->name_hashes[at]);
    }
    pk_map_deinit(&renaming.new_hashes);
    return ok;
}
