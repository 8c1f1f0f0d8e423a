/* Transforms that change where samples are kept: trimming cold contexts, flattening and nesting. */
#include "base/sort.h"
#include "sample/backlog.h"

static bool finish(struct pk_sample_backlog *backlog, pk_sample_profile *profile, struct pk_error *err) {
    return pk_sample_backlog_finish(backlog, &profile->arena) || pk_fail_nomem(err);
}

/* ---- Cold contexts ---- */

static void detach_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts) {
    for (size_t i = profile->functions.count; i-- > 0;) {
        pk_sample_function *function = profile->functions.items[i];
        if (function->total < opts->cold_count && (!opts->only_base || function->context->depth == 1))
            pk_sample_detach(profile, function);
    }
}

struct cold_context {
    const struct pk_sample_context *context;
    pk_sample_function *function;
};

static bool merge_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts,
                       struct pk_error *err) {
    // A cold context may be where another goes, so all leave before any arrives.
    PK_VEC(struct cold_context) cold = {0};
    struct pk_sample_backlog backlog = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->functions.count; i++) {
        pk_sample_function *function = profile->functions.items[i];
        if (function->total < opts->cold_count)
            ok = pk_vec_push(&cold, (struct cold_context){function->context, function}) || pk_fail_nomem(err);
    }
    for (size_t i = 0; ok && i < cold.count; i++) pk_sample_detach(profile, cold.items[i].function);
    for (size_t i = 0; ok && i < cold.count; i++) {
        cold.items[i].function->attributes = 0; // they were about the call that is cut off
        ok = pk_sample_settle(&backlog, profile,
                              pk_sample_context_suffix(profile, cold.items[i].context, opts->n_frames),
                              cold.items[i].function, err);
    }
    pk_vec_deinit(&cold);
    return finish(&backlog, profile, err) && ok;
}

bool pk_sample_trim_cold(pk_sample_profile *profile, const struct pk_sample_trim_opts *opts,
                         struct pk_error *err) {
    struct pk_sample_trim_opts known;
    if (!pk_opts_copy(&known, sizeof known, opts, err)) return false;
    known.only_base &= !known.merge;
    if (known.merge && !merge_cold(profile, &known, err)) return false;
    if (known.trim) detach_cold(profile, &known);
    return true;
}

/* ---- Flattening ---- */

static bool flatten_contexts(pk_sample_profile *profile, const pk_sample_functions *old,
                             struct pk_error *err) {
    profile->traits &= ~(unsigned)PK_SAMPLE_CONTEXTS;
    struct pk_sample_backlog backlog = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < old->count; i++) {
        pk_sample_function *function = old->items[i];
        function->attributes = 0;
        ok = pk_sample_settle(&backlog, profile, pk_sample_child(profile, profile->root, 0, function->name),
                              function, err);
    }
    return finish(&backlog, profile, err) && ok;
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

/* The total with a call in place of each inlinee. One that claims more than is left takes it to 0, so their
 * order matters, and must not be that of name numbers. */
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

static bool count_call(struct pk_sample_backlog *backlog, pk_sample_profile *profile,
                       pk_sample_function *flat, const struct pk_sample_entry *call) {
    struct pk_sample_entry line = {.site = call->site, .count = pk_sample_entry_count(call->inlinee, false)};
    struct pk_sample_entry target = {.site = call->site, .count = line.count, .name = call->name};
    const pk_sample_function addition = {.lines = {&line, 1, 1}, .targets = {&target, 1, 1}};
    return !(pk_sample_combine_later(backlog, &profile->arena, flat, &addition, 1) & PK_SAMPLE_OUT_OF_MEMORY);
}

/* Adds `part` to the function of its name, with a call in place of each inlinee, and the inlinees to
 * theirs. */
static bool flatten_part(struct pk_sample_backlog *backlog, pk_sample_profile *profile,
                         const pk_sample_function *part, struct pk_error *err) {
    pk_sample_function *flat = flat_function(profile, part);
    if (!flat) return pk_fail_nomem(err);
    unsigned mishaps = 0;
    for (int list = 0; list < PK_SAMPLE_INLINEES; list++)
        mishaps |=
            pk_sample_combine_counts_later(backlog, &profile->arena, &flat->lists[list], &part->lists[list]);
    uint64_t total;
    bool overflowed = false;
    if (!own_total(profile, part, &total, &overflowed)) return pk_fail_nomem(err);
    for (PK_SAMPLE_EACH(call, part->inlinees)) {
        if (pk_sample_location_of(call->site).line > PK_SAMPLE_MAX_LINE)
            return pk_fail(err, PK_ERR_UNSUPPORTED,
                           "cannot flatten %s: it has an inlinee past line %d, where no count can be",
                           pk_excerpt(pk_sample_name(profile, part->name)).text, PK_SAMPLE_MAX_LINE);
        if (!count_call(backlog, profile, flat, call)) return pk_fail_nomem(err);
        if (!flatten_part(backlog, profile, call->inlinee, err)) return false;
    }
    flat->total = pk_add_saturating(flat->total, total, &overflowed);
    return pk_sample_report(profile, NULL, flat, mishaps | (overflowed ? PK_SAMPLE_OVERFLOWED : 0), err);
}

static bool flatten_inlinees(pk_sample_profile *profile, const pk_sample_functions *old,
                             struct pk_error *err) {
    // A function's own checksum and attributes go before those of its inlined copies.
    for (size_t i = 0; i < old->count; i++)
        if (!flat_function(profile, old->items[i])) return pk_fail_nomem(err);
    struct pk_sample_backlog backlog = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < old->count; i++) ok = flatten_part(&backlog, profile, old->items[i], err);
    if (!finish(&backlog, profile, err) || !ok) return false;
    for (size_t i = 0; i < profile->functions.count; i++)
        profile->functions.items[i]->head = pk_sample_entry_count(profile->functions.items[i], false);
    return true;
}

bool pk_sample_flatten(pk_sample_profile *profile, struct pk_error *err) {
    pk_sample_functions old;
    bool ok = (pk_sample_take_all(profile, &old) || pk_fail_nomem(err)) &&
              (profile->traits & PK_SAMPLE_CONTEXTS ? flatten_contexts(profile, &old, err)
                                                    : flatten_inlinees(profile, &old, err));
    pk_vec_deinit(&old);
    return ok;
}

/* ---- Nesting ---- */

struct nester {
    pk_sample_profile *profile;
    bool merged_bases;
    struct pk_error *err;
    uint64_t *md5s;                    /* by name; 0 until needed */
    struct pk_sample_backlog *backlog; /* of the bases */
};

/* False if that would be past the limit. */
static bool set_level(pk_sample_function *function, uint32_t level) {
    if (level >= PK_SAMPLE_MAX_DEPTH) return false;
    function->level = level;
    for (PK_SAMPLE_EACH(call, function->inlinees))
        if (!set_level(call->inlinee, level + 1)) return false;
    return true;
}

static void remove_entry(struct pk_sample_entries *list, struct pk_sample_entry *entry) {
    list->count--;
    memmove(entry, entry + 1, (size_t)(list->items + list->count - entry) * sizeof *entry);
}

/* The call is inlined now, so its samples leave the caller's line. Returns how many did. */
static uint64_t remove_call(pk_sample_function *caller, uint64_t site, uint32_t name) {
    struct pk_sample_entry *line = pk_sample_find_entry(&caller->lines, site, 0);
    if (!line) return 0;
    struct pk_sample_entry *target = pk_sample_find_entry(&caller->targets, site, name);
    uint64_t n_removed = target ? PK_MIN(target->count, line->count) : 0;
    if (target) remove_entry(&caller->targets, target);
    line->count -= n_removed;
    if (line->count) return n_removed;
    remove_entry(&caller->lines, line);
    struct pk_sample_entries *targets = &caller->targets;
    for (uint32_t at = pk_sample_lower_bound(targets, site, 0);
         at < targets->count && targets->items[at].site == site;)
        remove_entry(targets, &targets->items[at]);
    return n_removed;
}

static bool add_to_base(const struct nester *nester, const pk_sample_function *function) {
    pk_sample_profile *profile = nester->profile;
    bool is_new = !pk_sample_find_base(profile, function->name);
    pk_sample_function *base = pk_sample_base(profile, function->name);
    if (!base) return pk_fail_nomem(nester->err);
    if (is_new) base->attributes = function->attributes;
    return pk_sample_report(profile, NULL, base,
                            pk_sample_combine_later(nester->backlog, &profile->arena, base, function, 1),
                            nester->err);
}

static bool inline_into(const struct nester *nester, pk_sample_function *caller, uint64_t site,
                        pk_sample_function *callee) {
    pk_sample_profile *profile = nester->profile;
    uint32_t n_before = caller->inlinees.count;
    pk_sample_function *inlinee = pk_sample_inlinee(profile, caller, site, callee->name);
    if (!inlinee) return pk_fail_nomem(nester->err);
    unsigned mishaps = 0;
    if (caller->inlinees.count > n_before)
        *inlinee = *callee;
    else
        mishaps = pk_sample_combine(&profile->arena, inlinee, callee, 1);
    inlinee->context = NULL;
    if (nester->merged_bases) inlinee->attributes |= PK_SAMPLE_COPIED_TO_BASE;
    bool overflowed = false;
    uint64_t total = pk_add_saturating(caller->total, callee->total, &overflowed);
    uint64_t n_removed = remove_call(caller, site, callee->name);
    caller->total = total - PK_MIN(total, n_removed);
    return pk_sample_report(profile, NULL, caller, mishaps | (overflowed ? PK_SAMPLE_OVERFLOWED : 0),
                            nester->err);
}

/* A base takes the attributes of the first context that reaches it, so children go in LLVM's order. */
static uint64_t visiting_key(const struct nester *nester, const struct pk_sample_context *child) {
    uint64_t *md5 = &nester->md5s[child->name];
    if (!*md5) *md5 = pk_sample_name_md5(pk_sample_name(nester->profile, child->name));
    uint64_t discriminator_first = child->site << 32 | child->site >> 32;
    return *md5 + 33 * discriminator_first;
}

static bool nest_children(const struct nester *nester, const struct pk_sample_context *parent) {
    PK_VEC(struct pk_keyed) children = {0};
    bool ok = true;
    for (struct pk_sample_context *child = parent->first_child; ok && child; child = child->next_sibling)
        ok = pk_vec_push(&children, (struct pk_keyed){visiting_key(nester, child), (uintptr_t)child});
    ok = (ok && pk_sort_keyed(children.items, children.count)) || pk_fail_nomem(nester->err);
    for (size_t i = 0; ok && i < children.count; i++) {
        const struct pk_sample_context *child = (void *)(uintptr_t)children.items[i].value;
        ok = nest_children(nester, child);
        if (!ok || !child->function) continue;
        if (!parent->function || nester->merged_bases) ok = add_to_base(nester, child->function);
        if (ok && parent->function) ok = inline_into(nester, parent->function, child->site, child->function);
    }
    pk_vec_deinit(&children);
    return ok;
}

bool pk_sample_nest(pk_sample_profile *profile, bool merged_bases, struct pk_error *err) {
    if (!(profile->traits & PK_SAMPLE_CONTEXTS)) return true;
    for (size_t i = 0; i < profile->functions.count; i++)
        if (!set_level(profile->functions.items[i], profile->functions.items[i]->context->depth - 1))
            return pk_fail(err, PK_ERR_LIMIT, "inlinees would be nested more than %d deep",
                           PK_SAMPLE_MAX_DEPTH);
    const struct pk_sample_context *old_root = profile->root;
    uint64_t *md5s = calloc(profile->names.strings.count + 1, sizeof *md5s);
    if (!md5s) return pk_fail_nomem(err);
    pk_sample_functions old;
    struct pk_sample_backlog backlog = {0};
    bool ok = (pk_sample_take_all(profile, &old) || pk_fail_nomem(err)) &&
              nest_children(&(struct nester){profile, merged_bases, err, md5s, &backlog}, old_root);
    free(md5s);
    pk_vec_deinit(&old);
    profile->traits &= ~(unsigned)PK_SAMPLE_CONTEXTS;
    return finish(&backlog, profile, err) && ok;
}
