/* The trie is the profile's own. The tracker adds an index of each name's functions, which follows them as
 * they move, and the set of those that are inlined. */
#include "sample/transforms/tracker.h"

#include "base/num.h"
#include "sample/model.h"

struct pk_context_tracker {
    pk_sample_profile *profile;
    uint64_t *md5s;                  /* by name */
    PK_VEC(struct pk_keyed) by_name; /* a name, and a function of that name; shallow ones first */
    struct pk_map inlined;           /* a set of functions */
    /* The contexts that are called from one site form a chain. A link is a place in `chained`, plus one. */
    bool has_chains;
    pk_sample_contexts chained; /* one is listed again when it gets another caller */
    struct pk_map last_at_site;
    PK_VEC(size_t) earlier_at_site; /* for each of `chained`; those past its end are in no chain yet */
};

bool pk_context_add_children(const pk_context_tracker *tracker, const struct pk_sample_context *node,
                             pk_context_list *list) {
    size_t first = list->count;
    for (const struct pk_sample_context *child = node->first_child; child; child = child->next_sibling) {
        uint64_t key = pk_sample_visiting_key(child->site, tracker->md5s[child->name]);
        if (!pk_vec_push(list, (struct pk_keyed){key, (uintptr_t)child})) return false;
    }
    return list->count == first || pk_sort_keyed(list->items + first, list->count - first);
}

uint64_t pk_context_name_md5(const pk_context_tracker *tracker, uint32_t name) {
    return tracker->md5s[name];
}

static bool index_functions(pk_context_tracker *tracker) {
    pk_context_list queue = {0};
    bool ok = pk_context_add_children(tracker, tracker->profile->root, &queue);
    for (size_t i = 0; ok && i < queue.count; i++) {
        const struct pk_sample_context *node = pk_context_at(&queue, i);
        ok = pk_context_add_children(tracker, node, &queue);
        if (ok && node->function)
            ok = pk_vec_push(&tracker->by_name, (struct pk_keyed){node->name, (uintptr_t)node->function});
    }
    pk_vec_deinit(&queue);
    return ok && pk_sort_keyed(tracker->by_name.items, tracker->by_name.count);
}

pk_context_tracker *pk_context_tracker_open(pk_sample_profile *profile, struct pk_error *err) {
    if (!(profile->traits & PK_SAMPLE_CONTEXTS)) {
        pk_error_set(err, PK_ERR_ARGUMENT, "the profile has no contexts to track");
        return NULL;
    }
    size_t n_names = profile->names.strings.count;
    pk_context_tracker *tracker = calloc(1, sizeof *tracker);
    if (tracker && (tracker->md5s = calloc(n_names + 1, sizeof *tracker->md5s))) {
        tracker->profile = profile;
        for (uint32_t name = 0; name < n_names; name++)
            tracker->md5s[name] = pk_sample_name_md5(pk_sample_name(profile, name));
        if (index_functions(tracker)) return tracker;
    }
    pk_context_tracker_close(tracker);
    (void)pk_fail_nomem(err);
    return NULL;
}

void pk_context_tracker_close(pk_context_tracker *tracker) {
    if (!tracker) return;
    free(tracker->md5s);
    pk_vec_deinit(&tracker->by_name);
    pk_map_deinit(&tracker->inlined);
    pk_map_deinit(&tracker->last_at_site);
    pk_vec_deinit(&tracker->chained);
    pk_vec_deinit(&tracker->earlier_at_site);
    free(tracker);
}

/* Sites whose keys collide share a chain. */
static uint64_t key_of_site(const struct pk_sample_context *caller, uint64_t site) {
    const uint64_t parts[] = {(uintptr_t)caller, site};
    return pk_hash_bytes(parts, sizeof parts);
}

/* Few users ask for a site's hottest callee, so the chains are made only then. False when memory is out. */
static bool chain_new_contexts(pk_context_tracker *tracker) {
    const pk_sample_contexts *all = &tracker->profile->contexts;
    if (!tracker->has_chains) {
        if (!pk_vec_reserve(&tracker->chained, all->count)) return false;
        for (size_t i = 0; i < all->count; i++)
            tracker->chained.items[tracker->chained.count++] = all->items[i];
        tracker->has_chains = true;
    }
    while (tracker->earlier_at_site.count < tracker->chained.count) {
        size_t next = tracker->earlier_at_site.count;
        const struct pk_sample_context *node = tracker->chained.items[next];
        uint64_t key = key_of_site(node->parent, node->site);
        size_t earlier = (size_t)pk_map_get(&tracker->last_at_site, key);
        if (!pk_vec_reserve(&tracker->earlier_at_site, 1)) return false;
        if (!pk_map_put(&tracker->last_at_site, key, next + 1)) return false;
        tracker->earlier_at_site.items[tracker->earlier_at_site.count++] = earlier;
    }
    return true;
}

static bool is_hotter(const pk_context_tracker *tracker, const pk_sample_function *callee,
                      const pk_sample_function *best) {
    if (!callee || callee->total == 0) return false;
    if (!best) return true;
    if (callee->total != best->total) return callee->total > best->total;
    return tracker->md5s[callee->name] < tracker->md5s[best->name];
}

static const pk_sample_function *hottest_callee(pk_context_tracker *tracker,
                                                const struct pk_sample_context *caller, uint64_t site) {
    const pk_sample_function *best = NULL;
    if (!chain_new_contexts(tracker)) {
        for (const struct pk_sample_context *child = caller->first_child; child; child = child->next_sibling)
            if (child->site == site && is_hotter(tracker, child->function, best)) best = child->function;
        return best;
    }
    size_t link = (size_t)pk_map_get(&tracker->last_at_site, key_of_site(caller, site));
    for (; link; link = tracker->earlier_at_site.items[link - 1]) {
        const struct pk_sample_context *child = tracker->chained.items[link - 1];
        if (child->parent != caller || child->site != site) continue;
        if (is_hotter(tracker, child->function, best)) best = child->function;
    }
    return best;
}

const pk_sample_function *pk_context_callee(const pk_context_tracker *tracker,
                                            const pk_sample_function *caller,
                                            struct pk_sample_location location, struct pk_str name) {
    if (!caller->context) return NULL;
    uint64_t site = pk_sample_site(location.line, location.discriminator);
    if (name.len == 0) return hottest_callee((pk_context_tracker *)tracker, caller->context, site);
    const struct pk_sample_context *child = pk_sample_find_child(
        tracker->profile, caller->context, site, pk_interner_find(&tracker->profile->names, name));
    return child ? child->function : NULL;
}

uint64_t pk_context_call_count(const pk_sample_function *function) {
    const struct pk_sample_context *node = function->context;
    const pk_sample_function *caller = node ? node->parent->function : NULL;
    uint64_t entry_count = pk_sample_entry_count(function, true);
    if (!caller) return entry_count;
    struct pk_sample_entries targets = pk_sample_targets(caller);
    const struct pk_sample_entry *call = pk_sample_find_entry(&targets, node->site, node->name);
    return call ? PK_MAX(call->count, entry_count) : entry_count;
}

static bool require_context(const pk_sample_function *function, struct pk_error *err) {
    if (function->context) return true;
    return pk_fail(err, PK_ERR_ARGUMENT,
                   "the function is no context: it is an inlinee, or was added to another");
}

bool pk_context_mark_inlined(pk_context_tracker *tracker, const pk_sample_function *function,
                             struct pk_error *err) {
    if (!require_context(function, err)) return false;
    function->context->function->attributes |= PK_SAMPLE_SHOULD_INLINE;
    return pk_map_put(&tracker->inlined, (uintptr_t)function, 1) || pk_fail_nomem(err);
}

bool pk_context_is_inlined(const pk_context_tracker *tracker, const pk_sample_function *function) {
    return pk_map_get(&tracker->inlined, (uintptr_t)function) != 0;
}

const pk_sample_function *pk_context_promote(pk_context_tracker *tracker, const pk_sample_function *function,
                                             struct pk_error *err) {
    if (!require_context(function, err)) return NULL;
    pk_sample_profile *profile = tracker->profile;
    struct pk_sample_context *from = function->context;
    struct pk_sample_context *base = pk_sample_child(profile, profile->root, 0, from->name);
    if (!base) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    pk_sample_contexts *grafted = tracker->has_chains ? &tracker->chained : NULL;
    return base == from || pk_sample_move_subtree(profile, from, base, grafted, err) ? base->function : NULL;
}

bool pk_context_promote_all(pk_context_tracker *tracker, struct pk_str name, const pk_sample_function **base,
                            struct pk_error *err) {
    uint32_t number = pk_interner_find(&tracker->profile->names, name);
    const struct pk_keyed *items = tracker->by_name.items;
    for (size_t i = pk_keyed_seek(items, tracker->by_name.count, number);
         i < tracker->by_name.count && items[i].key == number; i++) {
        const pk_sample_function *function = (const pk_sample_function *)(uintptr_t)items[i].value;
        if (!function->context || pk_context_is_inlined(tracker, function)) continue;
        if (!pk_context_promote(tracker, function, err)) return false;
    }
    *base = pk_sample_find_base(tracker->profile, number);
    return true;
}
