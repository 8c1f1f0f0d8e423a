/* Flattening leaves one function for each name: contexts are added up, or inlinees become calls. */
#include "sample/model.h"

static bool flatten_contexts(pk_sample_profile *profile, const pk_sample_functions *old,
                             struct pk_error *err) {
    profile->traits &= ~(unsigned)PK_SAMPLE_CONTEXTS;
    bool ok = true;
    for (size_t i = 0; ok && i < old->count; i++) {
        pk_sample_function *function = old->items[i];
        function->attributes = 0;
        ok = pk_sample_settle(profile, pk_sample_child(profile, profile->root, 0, function->name), function,
                              err);
    }
    return ok;
}

static pk_sample_function *flat_function(pk_sample_profile *profile, const pk_sample_function *part) {
    pk_sample_function *flat = pk_sample_find_base(profile, part->name);
    if (flat) return flat;
    flat = pk_sample_base(profile, part->name);
    if (!flat) return NULL;
    flat->checksum = part->checksum;
    flat->attributes = part->attributes;
    return flat;
}

struct named_call {
    uint64_t site;
    struct pk_str name;
    const pk_sample_function *inlinee;
};

static int compare_calls(const void *left, const void *right) {
    const struct named_call *a = left, *b = right;
    return a->site != b->site ? PK_ORDER(a->site, b->site) : pk_str_compare(a->name, b->name);
}

/* The function's total once each inlinee is replaced by a call. If the inlinees claim more than the total, it
 * stops at 0 on the way, so their order matters. It is by site and name, as in LLVM. */
static bool own_total(const pk_sample_profile *profile, const pk_sample_function *part, uint64_t *total,
                      bool *overflowed) {
    *total = part->total;
    size_t n_calls = 0;
    if (part->inlinees.count == 0) return true;
    struct named_call *calls = malloc(part->inlinees.count * sizeof *calls);
    if (!calls) return false;
    for (PK_SAMPLE_EACH(call, part->inlinees))
        calls[n_calls++] =
            (struct named_call){call->site, pk_sample_name(profile, call->name), call->inlinee};
    qsort(calls, n_calls, sizeof *calls, compare_calls);
    for (size_t i = 0; i < n_calls; i++)
        *total = pk_add_saturating(*total - PK_MIN(*total, calls[i].inlinee->total),
                                   pk_sample_entry_count(calls[i].inlinee, false), overflowed);
    free(calls);
    return true;
}

static bool count_call(pk_sample_profile *profile, pk_sample_function *flat,
                       const struct pk_sample_entry *call) {
    uint64_t count = pk_sample_entry_count(call->inlinee, false);
    if (!pk_sample_count_line(profile, flat, call->site, count)) return false;
    return pk_sample_count_target(profile, flat, call->site, call->name, count);
}

/* A mark may be wrong: the base may have been filtered out, or the file written by hand. So a name's copies
 * are believed only if its base is at least as large as each. `base_totals` is by name, and becomes 0
 * otherwise. */
static void doubt_copies(const pk_sample_function *function, uint64_t *base_totals) {
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        if (pk_sample_is_copy(call->inlinee) && call->inlinee->total > base_totals[call->name])
            base_totals[call->name] = 0;
        doubt_copies(call->inlinee, base_totals);
    }
}

/* Adds `part` to the function of its name, with a call in place of each inlinee, and the inlinees to
 * theirs. */
static bool flatten_part(pk_sample_profile *profile, const pk_sample_function *part,
                         const uint64_t *base_totals, struct pk_error *err) {
    pk_sample_function *flat = flat_function(profile, part);
    if (!flat) return pk_fail_nomem(err);
    unsigned mishaps = 0;
    for (int list = 0; list < PK_SAMPLE_INLINEES; list++)
        mishaps |= pk_sample_combine_counts(&profile->arena, flat, list, pk_sample_list_of(part, list));
    uint64_t total;
    bool overflowed = false;
    if (!own_total(profile, part, &total, &overflowed)) return pk_fail_nomem(err);
    for (PK_SAMPLE_EACH(call, part->inlinees)) {
        if (pk_sample_location_of(call->site).line > PK_SAMPLE_MAX_LINE)
            return pk_fail(err, PK_ERR_UNSUPPORTED,
                           "cannot flatten %s: it has an inlinee past line %d, where no count can be",
                           pk_excerpt(pk_sample_name(profile, part->name)).text, PK_SAMPLE_MAX_LINE);
        if (!count_call(profile, flat, call)) return pk_fail_nomem(err);
        if (pk_sample_is_copy(call->inlinee) && base_totals[call->name]) continue; // its base has it
        if (!flatten_part(profile, call->inlinee, base_totals, err)) return false;
    }
    flat->total = pk_add_saturating(flat->total, total, &overflowed);
    return pk_sample_report(profile, NULL, flat, mishaps | (overflowed ? PK_SAMPLE_OVERFLOWED : 0), err);
}

static bool flatten_inlinees(pk_sample_profile *profile, const pk_sample_functions *old,
                             struct pk_error *err) {
    // A function's own checksum and attributes go before those of its inlined copies.
    for (size_t i = 0; i < old->count; i++)
        if (!flat_function(profile, old->items[i])) return pk_fail_nomem(err);
    uint64_t *base_totals = pk_arena_array(&profile->arena, uint64_t, profile->names.strings.count);
    if (!base_totals) return pk_fail_nomem(err);
    for (size_t i = 0; i < old->count; i++) base_totals[old->items[i]->name] = old->items[i]->total;
    for (size_t i = 0; i < old->count; i++) doubt_copies(old->items[i], base_totals);
    for (size_t i = 0; i < old->count; i++)
        if (!flatten_part(profile, old->items[i], base_totals, err)) return false;
    for (size_t i = 0; i < profile->functions.count; i++)
        profile->functions.items[i]->head = pk_sample_entry_count(profile->functions.items[i], false);
    return true;
}

bool pk_sample_flatten(pk_sample_profile *profile, struct pk_error *err) {
    pk_sample_functions old;
    bool ok;
    if (!pk_sample_take_all(profile, &old))
        ok = pk_fail_nomem(err);
    else if (profile->traits & PK_SAMPLE_CONTEXTS)
        ok = flatten_contexts(profile, &old, err);
    else
        ok = flatten_inlinees(profile, &old, err);
    pk_vec_deinit(&old);
    return ok;
}
