/* Finds or makes the record for each function, and finishes the profile. */
#include "instr/merging/accumulator.h"

#include "instr/merging/conflicts.h"
#include "instr/merging/rename_references.h"
#include "names/renames.h"
#include "profkit/match.h"

bool pk_accumulator_init(struct pk_accumulator *acc, const struct pk_merge_input *inputs,
                         const struct pk_instr_merge_opts *opts, struct pk_error *err) {
    *acc = (struct pk_accumulator){
        .profile = pk_instr_profile_new(),
        .inputs = inputs,
        .weight_denominator = PK_MAX(opts->weight_denominator, 1),
        .warner = {opts->warn, opts->warn_context},
        .renames = opts->renames,
        .keeps_misfits = opts->intermediate,
    };
    if (!acc->profile) return pk_fail_nomem(err);
    acc->sites.arena = &acc->profile->arena;
    pk_reservoir_init(&acc->reservoir, opts->max_traces, opts->max_trace_length);
    if (pk_filter_init(&acc->filter, opts->keep_functions, opts->drop_functions, err)) return true;
    pk_instr_close(acc->profile);
    return false;
}

bool pk_accumulator_admit(struct pk_accumulator *acc, uint64_t flags, bool has_records,
                          struct pk_error *err) {
    uint64_t *known = &acc->profile->flags;
    flags &= ~(PK_INSTR_NEEDS_DEBUG_INFO | PK_INSTR_MEMPROF);
    // An input without records must not change what the counters of the others mean.
    const uint64_t meaning =
        PK_INSTR_PLACEMENT_FLAGS | PK_INSTR_CONTEXT_SENSITIVE | PK_INSTR_BYTE_COVERAGE | PK_INSTR_ENTRY_ONLY;
    if (acc->has_placement && !has_records) flags &= ~meaning;
    if (!acc->has_placement && has_records) *known &= ~meaning;
    bool must_agree = acc->has_placement && has_records;
    if (must_agree && !pk_instr_check_addable(flags, *known, "the inputs before it", err)) return false;
    acc->has_placement |= has_records;
    *known |= flags;
    return true;
}

static bool passes_filter(struct pk_accumulator *acc, struct pk_name *name) {
    if (name->filter_verdict == PK_NAME_UNJUDGED) {
        // It is no function, and without it the estimates that stay would pass for measured counts.
        if (pk_str_equal(pk_name_text(name), PK_STR(PK_MATCH_MARK))) return true;
        name->filter_verdict =
            pk_filter_passes(&acc->filter, pk_name_text(name)) ? PK_NAME_KEPT : PK_NAME_DROPPED;
        acc->n_names++;
        acc->n_names_dropped += name->filter_verdict == PK_NAME_DROPPED;
    }
    return name->filter_verdict == PK_NAME_KEPT;
}

static PK_ALWAYS_INLINE enum pk_fit fit_of(const struct pk_instr_record *record,
                                           const struct pk_shape *shape) {
    if (record->n_counters != shape->n_counters || pk_record_is_pseudo(record) != shape->is_pseudo)
        return PK_COUNTERS_DIFFER;
    if (shape->is_pseudo) return PK_FITS;
    if (pk_record_bitmap_size(record) != shape->bitmap_size) return PK_BITMAP_DIFFERS;
    if (!record->extras)
        return shape->n_sites[0] | shape->n_sites[1] | shape->n_sites[2] ? PK_SITES_DIFFER : PK_FITS;
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        if (record->extras->n_sites[kind] != shape->n_sites[kind]) return PK_SITES_DIFFER;
    return PK_FITS;
}

static bool append_record(pk_instr_profile *profile, const struct pk_name *name,
                          const struct pk_shape *shape) {
    uint64_t *counters = pk_arena_array(&profile->arena, uint64_t, shape->n_counters);
    if (!counters || profile->records.count >= UINT32_MAX - 1) return false;
    if (!pk_vec_reserve(&profile->records, 1)) return false;
    // Made in place, as copying a struct that was just filled stalls the processor.
    struct pk_instr_record *record = &profile->records.items[profile->records.count++];
    *record = (struct pk_instr_record){pk_name_text(name), name->hash, shape->hash, counters,
                                       .n_counters = shape->n_counters};
    if (shape->bitmap_size && !pk_record_add_bitmap(record, shape->bitmap_size, &profile->arena))
        return false;
    return pk_record_add_empty_sites(record, shape->n_sites, &profile->arena);
}

static struct pk_name *renamed(struct pk_accumulator *acc, struct pk_name *name, struct pk_error *err) {
    struct pk_str text = pk_renames_apply(acc->renames, pk_name_text(name));
    if (!text.ptr) {
        pk_error_set(err, PK_ERR_NOMEM, "out of memory");
        return NULL;
    }
    if (text.ptr == name->text) return name;
    name->was_renamed = true;
    struct pk_name_table *table = &acc->profile->names;
    pk_os_lock(&table->lock);
    name = pk_name_table_add(table, text, pk_name_hash(text), err);
    pk_os_unlock(&table->lock);
    return name;
}

/* Whether a function belongs further on in the list of its name's records. */
static bool comes_after(const struct pk_accumulator *acc, const struct pk_shape *shape,
                        const struct pk_instr_record *record) {
    if (record->hash != shape->hash) return record->hash < shape->hash;
    return acc->keeps_misfits ? fit_of(record, shape) != PK_FITS : record->n_counters != shape->n_counters;
}

/* The new record has the name and hash of an earlier one, but another number of counters. Both are added up,
 * since it is not yet known which of them ran. */
static void note_conflict(struct pk_accumulator *acc, struct pk_instr_record *earlier,
                          struct pk_instr_record *added) {
    if (earlier->worst_misfit != PK_COUNTERS_DIFFER)
        pk_warn(acc->warner, PK_ERR_INCOMPATIBLE,
                "%s: %s: counter mismatch: an earlier function with this name and hash has another number of "
                "counters, and only the first that ran is kept; are the inputs from different builds?",
                acc->inputs[acc->input].path, pk_excerpt(added->name).text);
    earlier->worst_misfit = added->worst_misfit = PK_COUNTERS_DIFFER;
    acc->has_conflicts = true;
}

bool pk_accumulator_claim(struct pk_accumulator *acc, struct pk_name *name, const struct pk_shape *shape,
                          struct pk_claim *claim, struct pk_error *err) {
    const struct pk_instr_record *likely = pk_accumulator_likely_record(acc, name->text, shape->hash);
    if (likely && !comes_after(acc, shape, likely)) {
        *claim = (struct pk_claim){.record = (uint32_t)++acc->likely_next, .fit = fit_of(likely, shape)};
        return true;
    }
    *claim = (struct pk_claim){0};
    if (acc->renames) name = renamed(acc, name, err);
    if (!name) return false;
    if (!passes_filter(acc, name)) return true;

    pk_instr_records *records = &acc->profile->records;
    uint32_t before = 0, at = name->first_record;
    for (unsigned n_steps = 1; at && comes_after(acc, shape, &records->items[at - 1]); n_steps++) {
        before = n_steps == PK_STEPS_BETWEEN_LANDMARKS
                     ? pk_landmarks_skip(&acc->landmarks, records->items, at, shape->hash)
                     : at;
        at = records->items[before - 1].next;
    }
    if (at && records->items[at - 1].hash == shape->hash) {
        acc->likely_next = at;
        *claim = (struct pk_claim){.record = at, .fit = fit_of(&records->items[at - 1], shape)};
        return true;
    }
    if (!append_record(acc->profile, name, shape)) return pk_fail_nomem(err);
    *claim = (struct pk_claim){.record = (uint32_t)records->count, .is_new = true};
    struct pk_instr_record *added = pk_claimed(acc, *claim);
    added->next = at;
    added->follows = before != 0;
    if (at) records->items[at - 1].follows = true;
    *(before ? &records->items[before - 1].next : &name->first_record) = claim->record;
    if (before && !acc->keeps_misfits && records->items[before - 1].hash == shape->hash)
        note_conflict(acc, &records->items[before - 1], added);
    return true;
}

void pk_accumulator_warn_of_misfit(const struct pk_accumulator *acc, struct pk_claim claim) {
    static const char *const problems[] = {
        [PK_SITES_DIFFER] = "value site count mismatch: those values",
        [PK_BITMAP_DIFFERS] = "bitmap size mismatch: the bitmap and the values",
        [PK_COUNTERS_DIFFER] = "counter mismatch: the counts",
    };
    struct pk_instr_record *record = pk_claimed(acc, claim);
    if (claim.fit <= record->worst_misfit) return;
    record->worst_misfit = claim.fit;
    const char *cause =
        "an earlier function with this name and hash differs; are the inputs from different builds?";
    if (claim.fit == PK_COUNTERS_DIFFER) cause = "a hot or warm mark cannot be added to real counts";
    pk_warn(acc->warner, PK_ERR_INCOMPATIBLE,
            "%s: %s: %s are left out, here and in any later input like it, as %s",
            acc->inputs[acc->input].path, pk_excerpt(record->name).text, problems[claim.fit], cause);
}

void pk_accumulator_add_site(struct pk_accumulator *acc, struct pk_claim claim, unsigned kind,
                             struct pk_instr_site *site, struct pk_instr_site from) {
    struct pk_instr_record *record = pk_claimed(acc, claim);
    uint64_t weight = pk_input_weight(&acc->inputs[acc->input]);
    record->extras->sites_merged[kind] = !claim.is_new;
    record->overflowed |= (claim.is_new ? pk_site_fill : pk_site_add)(&acc->sites, site, from, weight);
}

bool pk_accumulator_add_labels(struct pk_accumulator *acc, const pk_strs *binary_ids,
                               const pk_strs *vtable_names) {
    pk_instr_profile *profile = acc->profile;
    for (size_t i = 0; i < binary_ids->count; i++)
        if (pk_intern(&profile->binary_ids, binary_ids->items[i]) == PK_NO_ID) return false;
    for (size_t i = 0; i < vtable_names->count; i++)
        if (!pk_instr_add_vtable_name(profile, vtable_names->items[i])) return false;
    return true;
}

static void finish_record(struct pk_accumulator *acc, struct pk_instr_record *record) {
    bool repeats_size = false;
    for (unsigned kind = 0; record->extras && kind < PK_VALUE_KINDS; kind++) {
        struct pk_instr_extras *extras = record->extras;
        for (uint32_t i = 0; i < extras->n_sites[kind]; i++) {
            bool repeats = pk_site_finish(&acc->sites, &extras->sites[kind][i], extras->sites_merged[kind]);
            if (kind == PK_VALUE_MEMOP_SIZE) repeats_size |= repeats;
        }
    }
    const char *path = acc->inputs[record->last_input].path;
    // Scripts search for these words, in lower case.
    if (record->overflowed)
        pk_warn(acc->warner, PK_ERR_OVERFLOW, "%s: %s: counter overflow", path,
                pk_excerpt(record->name).text);
    if (repeats_size)
        pk_warn(acc->warner, PK_ERR_MALFORMED,
                "%s: %s: invalid profile created: a site lists the same size twice", path,
                pk_excerpt(record->name).text);
}

pk_instr_profile *pk_accumulator_finish(struct pk_accumulator *acc, bool ok, struct pk_error *err) {
    if (ok && acc->renames && pk_renames_cover_references(acc->renames))
        ok = pk_instr_rename_references(acc->profile, acc->renames) || pk_fail_nomem(err);
    for (size_t i = 0; ok && i < acc->profile->records.count; i++)
        finish_record(acc, &acc->profile->records.items[i]);
    if (ok && acc->has_conflicts) ok = pk_settle_conflicts(acc->profile, err);
    if (ok && (acc->filter.has_keep || acc->filter.has_drop))
        pk_warn(acc->warner, PK_ERR_LOSS, "%s of %s functions are filtered out",
                pk_grouped(acc->n_names_dropped).text, pk_grouped(acc->n_names).text);
    struct pk_error ignored;
    bool had_memory = pk_filter_finish(&acc->filter, &ignored) && !acc->sites.failed;
    if (ok && !had_memory) ok = pk_fail_nomem(err);
    pk_site_merger_deinit(&acc->sites);
    pk_vec_deinit(&acc->landmarks);
    if (ok) return acc->profile;
    pk_instr_close(acc->profile);
    return NULL;
}
