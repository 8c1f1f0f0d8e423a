/* Adding functions up. Two sorted arrays are added in place; only when the source has entries that the
 * destination lacks is there a second pass, from the back, that makes room for them. */
#include "sample/additions.h"
#include "sample/prefetch.h"

enum {
    ADDITIONS_AHEAD = 12,
    MAX_SCANNED_ENTRIES = 64, /* for each entry that is added; a longer list is searched instead */
};

struct adder {
    struct pk_arena *arena;
    uint64_t weight;
    bool overflowed;
    unsigned mishaps;
    pk_sample_additions *queue; /* takes inlinees, if there is one */
    uint8_t *queued_mishaps;
    const pk_sample_profile *with_hints; /* the profile, if call targets may be prefetch hints */
};

static unsigned mishaps_of(const struct adder *adder) {
    return adder->mishaps | (adder->overflowed ? PK_SAMPLE_OVERFLOWED : 0);
}

static inline bool is_before(const struct pk_sample_entry *a, const struct pk_sample_entry *b) {
    return a->site < b->site || (a->site == b->site && a->name < b->name);
}

static inline bool is_same(const struct pk_sample_entry *a, const struct pk_sample_entry *b) {
    return a->site == b->site && a->name == b->name;
}

static inline uint64_t add_weighted(struct adder *adder, uint64_t sum, uint64_t count) {
    return pk_add_saturating(sum, pk_mul_saturating(count, adder->weight, &adder->overflowed),
                             &adder->overflowed);
}

static void add_function(struct adder *adder, pk_sample_function *to, const pk_sample_function *from);

static inline void add_inlinee(struct adder *adder, pk_sample_function *to, const pk_sample_function *from) {
    if (!adder->queue)
        add_function(adder, to, from);
    else if (!pk_vec_push(adder->queue, (struct pk_sample_addition){to, from, adder->queued_mishaps}))
        adder->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
}

/* `owner` is the function whose inlinees the list holds, or NULL for a list of counts. Returns how many
 * entries of `from` have no partner. */
static PK_ALWAYS_INLINE uint32_t add_shared_entries(struct adder *adder, const struct pk_sample_entries *to,
                                                    const struct pk_sample_entries *from,
                                                    const pk_sample_function *owner) {
    if (!to->count || !from->count) return from->count;
    // In local variables, since a store to a count might change anything else as far as the compiler knows.
    struct pk_sample_entry *sum = to->items, *sums_end = sum + to->count;
    const struct pk_sample_entry *source = from->items, *sources_end = source + from->count;
    uint64_t weight = adder->weight;
    // Profiles of one binary mostly have the same entries, and weight 1.
    for (size_t n_left = owner || weight != 1 ? 0 : PK_MIN(to->count, from->count); n_left; n_left--) {
        uint64_t count;
        if (!is_same(sum, source) || __builtin_add_overflow(sum->count, source->count, &count)) break;
        sum++->count = count;
        source++;
    }
    uint32_t n_missing = (uint32_t)(sources_end - source);
    while (sum != sums_end && source != sources_end) {
        if (!is_same(sum, source)) {
            if (is_before(sum, source))
                sum++;
            else
                source++;
            continue;
        }
        if (owner) {
            add_inlinee(adder, sum->inlinee, source->inlinee);
        } else {
            uint64_t count = pk_mul_saturating(source->count, weight, &adder->overflowed);
            sum->count = pk_add_saturating(sum->count, count, &adder->overflowed);
        }
        n_missing--;
        sum++;
        source++;
    }
    return n_missing;
}

/* The copies of `n` inlinees get their memory before the list changes. So a list is sound even if memory is
 * out, and other threads may go on adding to it. */
static pk_sample_function *reserve_inlinees(struct adder *adder, uint32_t n) {
    pk_sample_function *inlinees = pk_arena_array(adder->arena, pk_sample_function, n);
    if (!inlinees) adder->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
    return inlinees;
}

/* An inlinee's copy is the next of `*reserved`. */
static struct pk_sample_entry copy_entry(struct adder *adder, const struct pk_sample_entry *source,
                                         const pk_sample_function *owner, pk_sample_function **reserved) {
    struct pk_sample_entry copy = *source;
    if (!owner) {
        copy.count = add_weighted(adder, 0, source->count);
        return copy;
    }
    pk_sample_function *inlinee = (*reserved)++;
    inlinee->name = source->name;
    inlinee->attributes = source->inlinee->attributes;
    inlinee->level = owner->level + 1;
    add_inlinee(adder, inlinee, source->inlinee);
    copy.inlinee = inlinee;
    return copy;
}

static void insert_missing_entries(struct adder *adder, struct pk_sample_entries *to,
                                   const struct pk_sample_entries *from, uint32_t n_missing,
                                   const pk_sample_function *owner) {
    pk_sample_function *reserved = owner ? reserve_inlinees(adder, n_missing) : NULL;
    if (owner && !reserved) return;
    uint64_t needed = (uint64_t)to->count + n_missing;
    const struct pk_sample_entry *old = to->items;
    struct pk_sample_entry *items = to->items;
    if (needed > to->capacity) {
        // Growth by a share keeps the arrays that are left behind in proportion to the last one.
        uint64_t capacity = needed + to->count / 2;
        items = capacity > UINT32_MAX ? NULL : pk_arena_array(adder->arena, struct pk_sample_entry, capacity);
        if (!items) {
            adder->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
            return;
        }
        to->capacity = (uint32_t)capacity;
    }
    uint32_t n_old = to->count, next = (uint32_t)needed;
    for (uint32_t i = from->count; i-- > 0 && next > n_old;) {
        const struct pk_sample_entry *source = &from->items[i];
        while (n_old && is_before(source, &old[n_old - 1])) items[--next] = old[--n_old];
        if (!n_old || !is_same(source, &old[n_old - 1]))
            items[--next] = copy_entry(adder, source, owner, &reserved);
    }
    if (n_old && items != old) memcpy(items, old, n_old * sizeof *old);
    to->items = items;
    to->count = (uint32_t)needed;
}

static void insert_one(struct adder *adder, pk_sample_function *to, enum pk_sample_list list,
                       const struct pk_sample_entry *source, const pk_sample_function *owner) {
    pk_sample_function *reserved = owner ? reserve_inlinees(adder, 1) : NULL;
    if (owner && !reserved) return;
    if (!pk_sample_insert(adder->arena, to, list, copy_entry(adder, source, owner, &reserved)))
        adder->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
}

static void add_one_by_one(struct adder *adder, pk_sample_function *to, enum pk_sample_list list,
                           const struct pk_sample_entries *from, const pk_sample_function *owner) {
    for (PK_SAMPLE_EACH(source, *from)) {
        if (adder->mishaps & PK_SAMPLE_OUT_OF_MEMORY) return;
        struct pk_sample_entry *sum = pk_sample_look_up(to, list, source->site, source->name);
        if (sum && owner)
            add_inlinee(adder, sum->inlinee, source->inlinee);
        else if (sum)
            sum->count = add_weighted(adder, sum->count, source->count);
        else
            insert_one(adder, to, list, source, owner);
    }
}

static PK_COLD void add_targets_and_hints(struct adder *adder, pk_sample_function *to,
                                          const struct pk_sample_entries *from) {
    for (PK_SAMPLE_EACH(target, *from)) {
        if (!pk_sample_is_hint(adder->with_hints, target->name)) {
            add_one_by_one(adder, to, PK_SAMPLE_TARGETS, &(struct pk_sample_entries){target, 1, 1}, NULL);
            continue;
        }
        const struct pk_sample_entry *known =
            pk_sample_look_up(to, PK_SAMPLE_TARGETS, target->site, target->name);
        if (known && known->count != target->count) adder->mishaps |= PK_SAMPLE_HINT_DIFFERED;
        if (!known && !pk_sample_insert(adder->arena, to, PK_SAMPLE_TARGETS, *target))
            adder->mishaps |= PK_SAMPLE_OUT_OF_MEMORY;
    }
}

static PK_ALWAYS_INLINE void add_list(struct adder *adder, pk_sample_function *to, enum pk_sample_list list,
                                      const struct pk_sample_entries *from) {
    const pk_sample_function *owner = list == PK_SAMPLE_INLINEES ? to : NULL;
    if (to->lists[list].count / MAX_SCANNED_ENTRIES > from->count) {
        add_one_by_one(adder, to, list, from, owner);
        return;
    }
    if (to->lists_in_runs >> list & 1) pk_sample_join_runs(to);
    uint32_t n_missing = add_shared_entries(adder, &to->lists[list], from, owner);
    if (n_missing) insert_missing_entries(adder, &to->lists[list], from, n_missing, owner);
}

/* One of two inlinees is a copy. No mark is right for their sum, unless one of them has no samples. */
static PK_COLD void mix_copy(struct adder *adder, pk_sample_function *to, const pk_sample_function *from) {
    if (to->total && from->total) adder->mishaps |= PK_SAMPLE_COPY_MIXED;
    if (from->total) to->attributes ^= PK_SAMPLE_COPIED_TO_BASE;
}

static void add_function(struct adder *adder, pk_sample_function *to, const pk_sample_function *from) {
    if (adder->mishaps & PK_SAMPLE_OUT_OF_MEMORY) return;
    if (to->checksum && from->checksum && to->checksum != from->checksum) {
        adder->mishaps |= PK_SAMPLE_CHECKSUM_DIFFERED;
        return;
    }
    if (!to->checksum) to->checksum = from->checksum;
    if (to->level && (to->attributes ^ from->attributes) & PK_SAMPLE_COPIED_TO_BASE)
        mix_copy(adder, to, from);
    to->total = add_weighted(adder, to->total, from->total);
    to->head = add_weighted(adder, to->head, from->head);
    pk_sample_sort_lists(from);
    add_list(adder, to, PK_SAMPLE_LINES, &from->lines);
    if (adder->with_hints)
        add_targets_and_hints(adder, to, &from->targets);
    else if (from->targets.count)
        add_list(adder, to, PK_SAMPLE_TARGETS, &from->targets);
    if (from->vtables.count) add_list(adder, to, PK_SAMPLE_VTABLES, &from->vtables);
    if (from->inlinees.count) add_list(adder, to, PK_SAMPLE_INLINEES, &from->inlinees);
}

unsigned pk_sample_combine(struct pk_arena *arena, pk_sample_function *to, const pk_sample_function *from,
                           uint64_t weight) {
    struct adder adder = {.arena = arena, .weight = weight};
    add_function(&adder, to, from);
    return mishaps_of(&adder);
}

void pk_sample_combine_all(const pk_sample_profile *with_hints, struct pk_arena *arena,
                           pk_sample_additions *queue, uint64_t weight) {
    for (size_t i = 0; i < queue->count; i++) {
        const struct pk_sample_addition *next = &queue->items[i];
        if (queue->count - i > 2 * ADDITIONS_AHEAD) {
            pk_sample_prefetch_function(next[2 * ADDITIONS_AHEAD].to);
            pk_sample_prefetch_function(next[2 * ADDITIONS_AHEAD].from);
            pk_sample_prefetch_entries(next[ADDITIONS_AHEAD].to);
            pk_sample_prefetch_list(next[ADDITIONS_AHEAD].from->lines);
        }
        struct adder adder = {.arena = arena,
                              .weight = weight,
                              .queue = queue,
                              .queued_mishaps = next->mishaps,
                              .with_hints = with_hints};
        add_function(&adder, next->to, next->from);
        *adder.queued_mishaps |= mishaps_of(&adder);
    }
    queue->count = 0;
}

unsigned pk_sample_combine_counts(struct pk_arena *arena, pk_sample_function *to, enum pk_sample_list list,
                                  struct pk_sample_entries from) {
    struct adder adder = {.arena = arena, .weight = 1};
    add_list(&adder, to, list, &from);
    return mishaps_of(&adder);
}

static int compare_entries(const void *left, const void *right) {
    const struct pk_sample_entry *a = left, *b = right;
    return is_same(a, b) ? PK_ORDER(a->scratch, b->scratch) : is_before(a, b) ? -1 : 1;
}

/* Stable. Files have their sites in order, so insertion mostly has little to do; when it has more, qsort
 * takes over. */
static void sort_entries(struct pk_sample_entry *items, uint32_t count, uint32_t n_sorted) {
    uint64_t moves_left = 8 * (uint64_t)count;
    for (uint32_t i = n_sorted; i < count; i++) {
        struct pk_sample_entry entry = items[i];
        uint32_t at = i;
        for (; at && is_before(&entry, &items[at - 1]); at--) items[at] = items[at - 1];
        items[at] = entry;
        if (i - at > moves_left) {
            for (uint32_t j = 0; j < count; j++) items[j].scratch = j;
            qsort(items, count, sizeof *items, compare_entries);
            return;
        }
        moves_left -= i - at;
    }
}

unsigned pk_sample_normalize(struct pk_arena *arena, pk_sample_function *function, enum pk_sample_list list) {
    struct pk_sample_entry *items = function->lists[list].items;
    uint32_t count = function->lists[list].count, n_sorted = 1;
    while (n_sorted < count && is_before(&items[n_sorted - 1], &items[n_sorted])) n_sorted++;
    if (n_sorted >= count) return 0;
    sort_entries(items, count, n_sorted);

    struct adder adder = {.arena = arena, .weight = 1};
    struct pk_sample_entry *last = items;
    for (uint32_t i = 1; i < count; i++) {
        if (!is_same(last, &items[i]))
            *++last = items[i];
        else if (list != PK_SAMPLE_INLINEES)
            last->count = add_weighted(&adder, last->count, items[i].count);
        else
            add_function(&adder, last->inlinee, items[i].inlinee);
    }
    function->lists[list].count = (uint32_t)(last - items) + 1;
    return mishaps_of(&adder);
}

unsigned pk_sample_renumber(struct pk_arena *arena, pk_sample_function *function, uint32_t first,
                            const uint32_t *numbers) {
    unsigned mishaps = 0;
    pk_sample_sort_lists(function);
#pragma GCC unroll 3
    for (int list = PK_SAMPLE_TARGETS; list < PK_SAMPLE_N_LISTS; list++) {
        struct pk_sample_entries entries = function->lists[list];
        bool is_sorted = true;
        for (PK_SAMPLE_EACH(entry, entries)) {
            if (entry->name >= first) entry->name = numbers[entry->name - first];
            is_sorted &= entry == entries.items || is_before(entry - 1, entry);
            if (list != PK_SAMPLE_INLINEES) continue;
            entry->inlinee->name = entry->name;
            mishaps |= pk_sample_renumber(arena, entry->inlinee, first, numbers);
        }
        if (!is_sorted) mishaps |= pk_sample_normalize(arena, function, list);
    }
    return mishaps;
}

bool pk_sample_report(const pk_sample_profile *profile, const char *path, const pk_sample_function *function,
                      unsigned mishaps, struct pk_error *err) {
    if (mishaps & PK_SAMPLE_OUT_OF_MEMORY) return pk_fail_nomem(err);
    if (!mishaps) return true;
    struct pk_buffer context = {0};
    pk_sample_put_context(&context, profile, function);
    struct pk_excerpt name = pk_excerpt(pk_buffer_str(&context));
    pk_buffer_deinit(&context);
    const char *separator = path ? ": " : "";
    if (mishaps & PK_SAMPLE_COPY_MIXED)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "%s: an inlinee that is a copy of its base function cannot be added to one that is "
                       "not; nest all inputs in the same way, or flatten each first",
                       name.text);
    if (mishaps & PK_SAMPLE_CHECKSUM_DIFFERED)
        pk_warn(
            profile->warner, PK_ERR_INCOMPATIBLE,
            "%s%s%s: the checksum of the function, or of one inlined in it, differs from that seen first, so "
            "these samples of it are left out; the profiles come from different builds",
            path ? path : "", separator, name.text);
    if (mishaps & PK_SAMPLE_HINT_DIFFERED)
        pk_warn(profile->warner, PK_ERR_INCOMPATIBLE,
                "%s%s%s: a prefetch hint has another distance than it had first, and keeps the first; to "
                "have both, put them in one list of hints",
                path ? path : "", separator, name.text);
    if (mishaps & PK_SAMPLE_OVERFLOWED)
        pk_warn(profile->warner, PK_ERR_OVERFLOW, "%s%s%s: Counter overflow", path ? path : "", separator,
                name.text);
    return true;
}

void pk_sample_sort_lines(struct pk_sample_entries *lines) {
    pk_sample_function holder = {.lines = *lines};
    pk_sample_normalize(NULL, &holder, PK_SAMPLE_LINES); // only inlinees need an arena
    *lines = holder.lines;
}

bool pk_sample_count_lines(pk_sample_profile *profile, pk_sample_function *function,
                           struct pk_sample_entries lines) {
    if (function->lines.capacity < lines.count) {
        // It is quicker to copy the longer list, and add the shorter to it.
        struct pk_sample_entries old = pk_sample_lines(function);
        uint32_t capacity = PK_MAX(lines.capacity, lines.count);
        struct pk_sample_entry *items = pk_arena_array(&profile->arena, struct pk_sample_entry, capacity);
        if (!items) return false;
        memcpy(items, lines.items, lines.count * sizeof *items);
        function->lines = (struct pk_sample_entries){items, lines.count, capacity};
        lines = old;
    }
    return !(pk_sample_combine_counts(&profile->arena, function, PK_SAMPLE_LINES, lines) &
             PK_SAMPLE_OUT_OF_MEMORY);
}
