/* Finding and adding single entries in a function's sorted arrays, and what can be read off one function. */
#include "sample/model.h"

static bool is_before(const struct pk_sample_entry *entry, uint64_t site, uint32_t name) {
    return entry->site < site || (entry->site == site && entry->name < name);
}

uint32_t pk_sample_lower_bound(const struct pk_sample_entries *list, uint64_t site, uint32_t name) {
    uint32_t low = 0, high = list->count;
    if (high && is_before(&list->items[high - 1], site, name)) return high;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (is_before(&list->items[middle], site, name))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds_at(const struct pk_sample_entries *list, uint32_t at, uint64_t site, uint32_t name) {
    return at < list->count && list->items[at].site == site && list->items[at].name == name;
}

struct pk_sample_entry *pk_sample_find_entry(const struct pk_sample_entries *list, uint64_t site,
                                             uint32_t name) {
    uint32_t at = pk_sample_lower_bound(list, site, name);
    return holds_at(list, at, site, name) ? &list->items[at] : NULL;
}

static struct pk_sample_entry *insert(struct pk_arena *arena, struct pk_sample_entries *list, uint32_t at,
                                      struct pk_sample_entry entry) {
    if (list->count == list->capacity) {
        if (list->count > UINT32_MAX / 4) return NULL;
        uint32_t capacity = 2 * list->count + 1;
        struct pk_sample_entry *grown = pk_arena_array(arena, struct pk_sample_entry, capacity);
        if (!grown) return NULL;
        if (list->count) memcpy(grown, list->items, list->count * sizeof *grown);
        list->items = grown;
        list->capacity = capacity;
    }
    memmove(list->items + at + 1, list->items + at, (list->count++ - at) * sizeof entry);
    list->items[at] = entry;
    return &list->items[at];
}

static bool add_count(struct pk_arena *arena, struct pk_sample_entries *list, uint64_t site, uint32_t name,
                      uint64_t count) {
    if (name == PK_NO_ID) return false;
    uint32_t at = pk_sample_lower_bound(list, site, name);
    if (!holds_at(list, at, site, name))
        return insert(arena, list, at, (struct pk_sample_entry){.site = site, .name = name, .count = count});
    bool overflowed;
    list->items[at].count = pk_add_saturating(list->items[at].count, count, &overflowed);
    return true;
}

bool pk_sample_count_line(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                          uint64_t count) {
    return add_count(&profile->arena, &function->lines, site, 0, count);
}

bool pk_sample_count_target(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count) {
    return pk_sample_count_line(profile, function, site, 0) &&
           add_count(&profile->arena, &function->targets, site, name, count);
}

bool pk_sample_count_vtable(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count) {
    return add_count(&profile->arena, &function->vtables, site, name, count);
}

pk_sample_function *pk_sample_inlinee(pk_sample_profile *profile, pk_sample_function *caller, uint64_t site,
                                      uint32_t name) {
    if (name == PK_NO_ID) return NULL;
    struct pk_sample_entries *list = &caller->inlinees;
    uint32_t at = pk_sample_lower_bound(list, site, name);
    if (holds_at(list, at, site, name)) return list->items[at].inlinee;
    pk_sample_function *inlinee = pk_arena_array(&profile->arena, pk_sample_function, 1);
    if (!inlinee) return NULL;
    inlinee->name = name;
    inlinee->level = caller->level + 1;
    struct pk_sample_entry entry = {.site = site, .name = name, .inlinee = inlinee};
    return insert(&profile->arena, list, at, entry) ? inlinee : NULL;
}

uint64_t pk_sample_entry_count(const pk_sample_function *function, bool has_contexts) {
    if (has_contexts && function->head) return function->head;
    const struct pk_sample_entries *lines = &function->lines, *inlinees = &function->inlinees;
    uint64_t count = 0;
    bool overflowed;
    if (lines->count && (!inlinees->count || lines->items[0].site < inlinees->items[0].site)) {
        count = lines->items[0].count;
    } else {
        // An indirect call may have been inlined as several functions.
        for (uint32_t i = 0; i < inlinees->count && inlinees->items[i].site == inlinees->items[0].site; i++)
            count = pk_add_saturating(count, pk_sample_entry_count(inlinees->items[i].inlinee, has_contexts),
                                      &overflowed);
    }
    return count ? count : function->total > 0;
}

uint64_t pk_sample_max_count(const pk_sample_function *function) {
    uint64_t max = 0;
    for (PK_SAMPLE_EACH(line, function->lines)) max = PK_MAX(max, line->count);
    for (PK_SAMPLE_EACH(call, function->inlinees)) {
        uint64_t inner = pk_sample_max_count(call->inlinee);
        max = PK_MAX(max, inner);
    }
    return max;
}

uint64_t pk_sample_inlinees_total(const pk_sample_function *function) {
    uint64_t total = 0;
    bool overflowed;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function)))
        total = pk_add_saturating(total, call->inlinee->total, &overflowed);
    return total;
}

uint64_t pk_sample_own_total(const pk_sample_function *function) {
    uint64_t inlined = pk_sample_inlinees_total(function);
    return function->total - PK_MIN(function->total, inlined);
}

struct pk_sample_entries pk_sample_list_of(const pk_sample_function *function, enum pk_sample_list list) {
    return function->lists[list];
}

struct pk_sample_entry *pk_sample_look_up(const pk_sample_function *function, enum pk_sample_list list,
                                          uint64_t site, uint32_t name) {
    return pk_sample_find_entry(&function->lists[list], site, name);
}
