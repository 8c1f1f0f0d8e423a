/* Nesting turns each context into an inlinee of its caller, from the leaves of the trie up. */
#include "base/sort.h"
#include "sample/backlog.h"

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
    return pk_sample_visiting_key(child->site, *md5);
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
    return pk_sample_backlog_finish_in(&backlog, profile, err) && ok;
}
