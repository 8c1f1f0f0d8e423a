/* Nesting turns each context into an inlinee of its caller, from the leaves of the trie up. */
#include "base/sort.h"
#include "sample/copies.h"

struct nester {
    pk_sample_profile *profile;
    bool merged_bases;
    struct pk_error *err;
    uint64_t *md5s; /* by name; 0 until needed */
};

/* False if that would be past the limit. */
static bool set_level(pk_sample_function *function, uint32_t level) {
    if (level >= PK_SAMPLE_MAX_DEPTH) return false;
    function->level = (uint16_t)level;
    for (PK_SAMPLE_EACH(call, function->inlinees))
        if (!set_level(call->inlinee, level + 1)) return false;
    return true;
}

/* Removing entries one by one would move the rest each time. So they get this in `scratch`, and go later. */
#define REMOVED UINT32_MAX

/* The call is inlined now, so its samples leave the caller's line. Returns how many did. */
static uint64_t remove_call(pk_sample_function *caller, uint64_t site, uint32_t name) {
    struct pk_sample_entry *line = pk_sample_look_up(caller, PK_SAMPLE_LINES, site, 0);
    if (!line) return 0;
    struct pk_sample_entry *target = pk_sample_look_up(caller, PK_SAMPLE_TARGETS, site, name);
    uint64_t n_removed = target ? PK_MIN(target->count, line->count) : 0;
    if (target) target->scratch = REMOVED;
    line->count -= n_removed;
    if (line->count == 0) line->scratch = REMOVED;
    return n_removed;
}

static void drop_removed(struct pk_sample_entries *list) {
    uint32_t n_kept = 0;
    for (PK_SAMPLE_EACH(entry, *list))
        if (entry->scratch != REMOVED) list->items[n_kept++] = *entry;
    list->count = n_kept;
}

/* A line takes all its targets with it. */
static void drop_removed_calls(pk_sample_function *caller) {
    for (PK_SAMPLE_EACH(target, pk_sample_targets(caller))) {
        const struct pk_sample_entry *line = pk_sample_find_entry(&caller->lines, target->site, 0);
        if (line && line->scratch == REMOVED) target->scratch = REMOVED;
    }
    drop_removed(&caller->lines);
    drop_removed(&caller->targets);
}

static bool add_to_base(const struct nester *nester, const pk_sample_function *function) {
    pk_sample_profile *profile = nester->profile;
    bool is_new = !pk_sample_find_base(profile, function->name);
    pk_sample_function *base = pk_sample_base(profile, function->name);
    if (!base) return pk_fail_nomem(nester->err);
    if (is_new) base->attributes = function->attributes;
    return pk_sample_report(profile, NULL, base, pk_sample_combine(&profile->arena, base, function, 1),
                            nester->err);
}

/* Each context is a different call, so only a caller that `had_inlinees` before may have this one already. */
static bool inline_into(const struct nester *nester, pk_sample_function *caller, bool had_inlinees,
                        uint64_t site, pk_sample_function *callee) {
    pk_sample_profile *profile = nester->profile;
    callee->context = NULL;
    if (nester->merged_bases) callee->attributes |= PK_SAMPLE_COPIED_TO_BASE;
    const struct pk_sample_entry *known =
        had_inlinees ? pk_sample_look_up(caller, PK_SAMPLE_INLINEES, site, callee->name) : NULL;
    struct pk_sample_entry call = {.site = site, .name = callee->name, .inlinee = callee};
    unsigned mishaps = 0;
    if (known)
        mishaps = pk_sample_combine(&profile->arena, known->inlinee, callee, 1);
    else if (!pk_sample_insert(&profile->arena, caller, PK_SAMPLE_INLINEES, call))
        return pk_fail_nomem(nester->err);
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

static bool nest_children(const struct nester *nester, const struct pk_sample_context *parent);

static bool nest_child(const struct nester *nester, const struct pk_sample_context *child,
                       bool had_inlinees) {
    if (!nest_children(nester, child)) return false;
    if (!child->function) return true;
    pk_sample_function *caller = child->parent->function;
    if (!caller) return add_to_base(nester, child->function);
    if (nester->merged_bases && !add_to_base(nester, child->function)) return false;
    return inline_into(nester, caller, had_inlinees, child->site, child->function);
}

static bool nest_children(const struct nester *nester, const struct pk_sample_context *parent) {
    if (!parent->first_child) return true;
    PK_VEC(struct pk_keyed) children = {0};
    bool ok = true;
    for (struct pk_sample_context *child = parent->first_child; ok && child; child = child->next_sibling)
        ok = pk_vec_push(&children, (struct pk_keyed){visiting_key(nester, child), (uintptr_t)child});
    if (!ok || !pk_sort_keyed(children.items, children.count)) ok = pk_fail_nomem(nester->err);
    bool had_inlinees = parent->function && parent->function->inlinees.count;
    for (size_t i = 0; ok && i < children.count; i++)
        ok = nest_child(nester, (void *)(uintptr_t)children.items[i].value, had_inlinees);
    pk_vec_deinit(&children);
    if (parent->function) drop_removed_calls(parent->function);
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
    bool ok = pk_sample_take_all(profile, &old) || pk_fail_nomem(err);
    if (ok) ok = nest_children(&(struct nester){profile, merged_bases, err, md5s}, old_root);
    free(md5s);
    pk_vec_deinit(&old);
    profile->traits &= ~(unsigned)PK_SAMPLE_CONTEXTS;
    return ok;
}

static bool copy_to_bases(pk_sample_profile *profile, const pk_sample_function *part, struct pk_error *err) {
    pk_sample_function *base = pk_sample_base(profile, part->name);
    if (!base) return pk_fail_nomem(err);
    if (part->level) pk_sample_add_totals(base, 0, pk_sample_entry_count(part, false));
    if (!pk_sample_report(profile, NULL, base, pk_sample_combine(&profile->arena, base, part, 1), err))
        return false;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(part)))
        if (!copy_to_bases(profile, call->inlinee, err)) return false;
    return true;
}

bool pk_sample_copy_to_bases(pk_sample_profile *profile, struct pk_error *err) {
    pk_sample_functions old;
    bool ok = pk_sample_take_all(profile, &old) || pk_fail_nomem(err);
    for (size_t i = 0; ok && i < old.count; i++) {
        pk_sample_mark_copies(old.items[i]);
        ok = copy_to_bases(profile, old.items[i], err);
    }
    pk_vec_deinit(&old);
    return ok;
}
