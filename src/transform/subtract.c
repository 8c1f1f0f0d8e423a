/* Takes a baseline's counts off a profile. No count goes below zero, and a function that the baseline has
 * with another hash or checksum is left alone. */
#include "analysis/profile.h"
#include "instr/formats/file.h"
#include "instr/profile.h"
#include "profkit/repair.h"
#include "sample/model.h"

static uint64_t less(uint64_t count, uint64_t baseline) {
    return count - PK_MIN(count, baseline);
}

/* ---- Instrumentation ---- */

/* Keeps the values in order of falling count, and drops those that reach zero. */
static void subtract_site(struct pk_instr_site *site, const struct pk_instr_site *baseline) {
    for (uint32_t b = 0; b < baseline->n_values; b++) {
        uint64_t left = baseline->values[b].count; // the value 0 may be there several times
        for (uint32_t v = 0; left && v < site->n_values; v++) {
            if (site->values[v].value != baseline->values[b].value) continue;
            uint64_t taken = PK_MIN(left, site->values[v].count);
            site->values[v].count -= taken;
            left -= taken;
        }
    }
    uint32_t n_kept = 0;
    for (uint32_t v = 0; v < site->n_values; v++) {
        struct pk_instr_value value = site->values[v];
        if (value.count == 0) continue;
        uint32_t at = n_kept++;
        for (; at && site->values[at - 1].count < value.count; at--) site->values[at] = site->values[at - 1];
        site->values[at] = value;
    }
    site->n_values = n_kept;
}

static void subtract_record(const struct pk_instr_record *record, const struct pk_instr_record *baseline) {
    for (uint32_t i = 0; i < record->n_counters; i++)
        record->counters[i] = less(record->counters[i], baseline->counters[i]);
    const struct pk_instr_extras *extras = record->extras;
    if (!extras) return;
    const uint64_t *uniform = baseline->extras ? baseline->extras->uniform : NULL;
    for (uint32_t i = 0; extras->uniform && i < record->n_counters; i++)
        extras->uniform[i] = PK_MIN(less(extras->uniform[i], uniform ? uniform[i] : 0), record->counters[i]);
    for (unsigned kind = 0; baseline->extras && kind < PK_VALUE_KINDS; kind++)
        for (uint32_t i = 0;
             extras->n_sites[kind] == baseline->extras->n_sites[kind] && i < extras->n_sites[kind]; i++)
            subtract_site(&extras->sites[kind][i], &baseline->extras->sites[kind][i]);
}

bool pk_instr_subtract(pk_instr_profile *profile, const pk_instr_profile *baseline, size_t *n_unmatched,
                       struct pk_error *err) {
    *n_unmatched = 0;
    if (profile->records.count && baseline->records.count &&
        !pk_instr_check_addable(baseline->flags, profile->flags, "the inputs", err))
        return false;
    for (size_t i = 0; i < baseline->records.count; i++) {
        const struct pk_instr_record *from = &baseline->records.items[i];
        if (pk_record_weight(from) == 0) continue;
        const struct pk_instr_record *record = pk_instr_find(profile, from->name);
        while (record && record->hash != from->hash) record = pk_instr_find_next(profile, record);
        if (record && record->n_counters == from->n_counters && !pk_record_is_pseudo(record))
            subtract_record(record, from);
        else
            ++*n_unmatched;
    }
    return true;
}

/* ---- Samples ---- */

/* `names` gives the profile's number for each of the baseline's, or PK_NO_ID. False if the checksums
 * differ. */
static bool subtract_function(pk_sample_function *function, const pk_sample_function *baseline,
                              const uint32_t *names) {
    if (function->checksum && baseline->checksum && function->checksum != baseline->checksum) return false;
    for (unsigned list = 0; list < PK_SAMPLE_INLINEES; list++) {
        for (PK_SAMPLE_EACH(from, baseline->lists[list])) {
            uint32_t name = list == PK_SAMPLE_LINES ? 0 : names[from->name];
            struct pk_sample_entry *entry = pk_sample_find_entry(&function->lists[list], from->site, name);
            if (entry) entry->count = less(entry->count, from->count);
        }
    }
    // The total loses only what was really taken off its inlinees.
    uint64_t taken = PK_MIN(pk_sample_own_weight(function), pk_sample_own_weight(baseline));
    uint64_t inlined = pk_sample_inlined_total(function);
    for (PK_SAMPLE_EACH(from, baseline->inlinees)) {
        struct pk_sample_entry *call =
            pk_sample_find_entry(&function->inlinees, from->site, names[from->name]);
        if (call) subtract_function(call->inlinee, from->inlinee, names);
    }
    function->total =
        less(function->total, pk_weight_sum(taken, inlined - pk_sample_inlined_total(function)));
    function->head = less(function->head, baseline->head);
    return true;
}

/* By MD5, as either profile may have those for names. */
static bool pair_names(const pk_sample_profile *profile, const pk_sample_profile *baseline, uint32_t *names) {
    struct pk_map by_md5 = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < profile->names.strings.count; i++) {
        struct pk_str name = pk_sample_name(profile, i);
        uint64_t md5, *place = pk_map_at(&by_md5, pk_sample_name_md5(name));
        // Where a profile has met both forms, its functions use the name.
        if (place && (!*place || !pk_sample_name_is_md5(name, &md5))) *place = (uint64_t)i + 1;
        ok = place != NULL;
    }
    for (uint32_t i = 0; ok && i < baseline->names.strings.count; i++)
        names[i] = (uint32_t)(pk_map_get(&by_md5, pk_sample_name_md5(pk_sample_name(baseline, i))) - 1);
    pk_map_deinit(&by_md5);
    return ok;
}

static const struct pk_sample_context *
partner_of(const pk_sample_profile *profile, const struct pk_sample_context *context, const uint32_t *names) {
    if (context->depth == 0) return profile->root;
    const struct pk_sample_context *parent = partner_of(profile, context->parent, names);
    return parent ? pk_sample_find_child(profile, parent, context->site, names[context->name]) : NULL;
}

bool pk_sample_subtract(pk_sample_profile *profile, const pk_sample_profile *baseline, size_t *n_unmatched,
                        struct pk_error *err) {
    *n_unmatched = 0;
    unsigned differences = (profile->traits ^ baseline->traits) & (PK_SAMPLE_CONTEXTS | PK_SAMPLE_PROBES);
    if (differences && profile->functions.count && baseline->functions.count)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "only one of the baseline and the inputs has %s; make both in the same way",
                       differences & PK_SAMPLE_PROBES ? "pseudo-probes" : "calling contexts");
    uint32_t *names = calloc(baseline->names.strings.count + 1, sizeof *names);
    bool ok = (names && pair_names(profile, baseline, names)) || pk_fail_nomem(err);
    for (size_t i = 0; ok && i < baseline->functions.count; i++) {
        const pk_sample_function *from = baseline->functions.items[i];
        const struct pk_sample_context *partner = partner_of(profile, from->context, names);
        bool is_matched = partner && partner->function && subtract_function(partner->function, from, names);
        *n_unmatched += !is_matched && from->total;
    }
    free(names);
    return ok;
}
