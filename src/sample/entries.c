/* Finding and adding single entries in a function's lists.
 *
 * Inserting into a sorted array moves half of it, so filling a long list out of order would take quadratic
 * time. Such a list is kept as several sorted runs instead, one for each bit of its length (the logarithmic
 * method of Bentley and Saxe). For example, 1,800 entries are runs of 1,024, 512, 256 and 8. A new entry goes
 * into the last run, and runs merge when the length carries, as in counting. A sorted list is a valid list of
 * runs as it stands. Whoever next reads the whole list merges its runs into one. */
#include "os/clock.h"
#include "sample/model.h"

enum {
    SHORTEST_RUN = 256, /* the bits of the length below this make one run together */
    BEING_SORTED = 1 << PK_SAMPLE_N_LISTS,
};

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

struct pk_sample_entry *pk_sample_find_entry(const struct pk_sample_entries *list, uint64_t site,
                                             uint32_t name) {
    uint32_t at = pk_sample_lower_bound(list, site, name);
    if (at == list->count) return NULL;
    return list->items[at].site == site && list->items[at].name == name ? &list->items[at] : NULL;
}

/* ---- Runs ---- */

/* The length of the run that ends at `end`, which is not 0. */
static uint32_t run_before(uint32_t end) {
    return end % SHORTEST_RUN ? end % SHORTEST_RUN : end & -end;
}

static int compare_entries(const void *left, const void *right) {
    const struct pk_sample_entry *a = left, *b = right;
    return a->site != b->site ? PK_ORDER(a->site, b->site) : PK_ORDER(a->name, b->name);
}

/* Merges two runs that are neighbours. It cannot fail: without spare memory it is only slower. */
static void merge_runs(struct pk_sample_entry *items, size_t n_left, size_t n_right) {
    if (compare_entries(&items[n_left - 1], &items[n_left]) < 0) return;
    struct pk_sample_entry *right = malloc(n_right * sizeof *right);
    if (!right) {
        qsort(items, n_left + n_right, sizeof *items, compare_entries);
        return;
    }
    memcpy(right, items + n_left, n_right * sizeof *right);
    for (size_t next = n_left + n_right; n_right;) {
        bool left_is_later = n_left && compare_entries(&items[n_left - 1], &right[n_right - 1]) > 0;
        items[--next] = left_is_later ? items[--n_left] : right[--n_right];
    }
    free(right);
}

static void merge_all_runs(const struct pk_sample_entries *list) {
    uint32_t start = list->count - run_before(list->count);
    while (start) {
        uint32_t length = run_before(start);
        merge_runs(list->items + start - length, length, list->count - start);
        start -= length;
    }
}

/* Threads may share a profile that none of them changes. So one of them sorts, and the others sleep:
 * spinning could take the processor from that very thread. */
void pk_sample_join_runs(const pk_sample_function *function) {
    uint8_t *state = (uint8_t *)&function->lists_in_runs;
    uint8_t lists;
    do {
        while ((lists = __atomic_load_n(state, __ATOMIC_ACQUIRE)) == BEING_SORTED) pk_os_sleep_ms(1);
        if (!lists) return;
    } while (
        !__atomic_compare_exchange_n(state, &lists, BEING_SORTED, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE));
    for (int list = 0; list < PK_SAMPLE_N_LISTS; list++)
        if (lists >> list & 1) merge_all_runs(&function->lists[list]);
    __atomic_store_n(state, 0, __ATOMIC_RELEASE);
}

struct pk_sample_entries pk_sample_list_of(const pk_sample_function *function, enum pk_sample_list list) {
    pk_sample_sort_lists(function);
    return function->lists[list];
}

static bool is_in_runs(const pk_sample_function *function, enum pk_sample_list list) {
    return function->lists_in_runs >> list & 1;
}

struct pk_sample_entry *pk_sample_look_up(const pk_sample_function *function, enum pk_sample_list list,
                                          uint64_t site, uint32_t name) {
    const struct pk_sample_entries *entries = &function->lists[list];
    if (!is_in_runs(function, list)) return pk_sample_find_entry(entries, site, name);
    for (uint32_t end = entries->count; end; end -= run_before(end)) {
        struct pk_sample_entries run = {entries->items + end - run_before(end), .count = run_before(end)};
        if (site < run.items[0].site) continue;
        struct pk_sample_entry *entry = pk_sample_find_entry(&run, site, name);
        if (entry) return entry;
    }
    return NULL;
}

/* ---- Adding ---- */

static bool make_room(struct pk_arena *arena, struct pk_sample_entries *list) {
    if (list->count < list->capacity) return true;
    if (list->count > UINT32_MAX / 4) return false;
    uint32_t capacity = 2 * list->count + 1;
    struct pk_sample_entry *grown = pk_arena_array(arena, struct pk_sample_entry, capacity);
    if (!grown) return false;
    if (list->count) memcpy(grown, list->items, list->count * sizeof *grown);
    list->items = grown;
    list->capacity = capacity;
    return true;
}

bool pk_sample_insert(struct pk_arena *arena, pk_sample_function *function, enum pk_sample_list list,
                      struct pk_sample_entry entry) {
    struct pk_sample_entries *entries = &function->lists[list];
    if (!make_room(arena, entries)) return false;
    struct pk_sample_entry *items = entries->items;
    uint32_t count = entries->count;
    if (count > SHORTEST_RUN && !is_before(&items[count - SHORTEST_RUN], entry.site, entry.name))
        function->lists_in_runs |= 1 << list;

    uint32_t first = is_in_runs(function, list) ? count - count % SHORTEST_RUN : 0;
    struct pk_sample_entries last_run = {items + first, .count = count - first};
    uint32_t at = first + pk_sample_lower_bound(&last_run, entry.site, entry.name);
    if (at < count) memmove(items + at + 1, items + at, (count - at) * sizeof entry);
    items[at] = entry;
    entries->count = ++count;

    if (is_in_runs(function, list))
        for (size_t length = SHORTEST_RUN; length < run_before(count); length *= 2)
            merge_runs(items + count - 2 * length, length, length);
    return true;
}

static bool add_count(pk_sample_profile *profile, pk_sample_function *function, enum pk_sample_list list,
                      uint64_t site, uint32_t name, uint64_t count) {
    if (name == PK_NO_ID) return false;
    struct pk_sample_entry *sum = pk_sample_look_up(function, list, site, name);
    if (!sum)
        return pk_sample_insert(&profile->arena, function, list,
                                (struct pk_sample_entry){.site = site, .name = name, .count = count});
    bool overflowed;
    sum->count = pk_add_saturating(sum->count, count, &overflowed);
    return true;
}

bool pk_sample_count_line(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                          uint64_t count) {
    return add_count(profile, function, PK_SAMPLE_LINES, site, 0, count);
}

bool pk_sample_count_target(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count) {
    if (!pk_sample_count_line(profile, function, site, 0))
        return false; // files store targets with their line
    return add_count(profile, function, PK_SAMPLE_TARGETS, site, name, count);
}

bool pk_sample_count_vtable(pk_sample_profile *profile, pk_sample_function *function, uint64_t site,
                            uint32_t name, uint64_t count) {
    return add_count(profile, function, PK_SAMPLE_VTABLES, site, name, count);
}

pk_sample_function *pk_sample_inlinee(pk_sample_profile *profile, pk_sample_function *caller, uint64_t site,
                                      uint32_t name) {
    if (name == PK_NO_ID) return NULL;
    const struct pk_sample_entry *call = pk_sample_look_up(caller, PK_SAMPLE_INLINEES, site, name);
    if (call) return call->inlinee;
    pk_sample_function *inlinee = pk_arena_array(&profile->arena, pk_sample_function, 1);
    if (!inlinee) return NULL;
    inlinee->name = name;
    inlinee->level = caller->level + 1;
    struct pk_sample_entry entry = {.site = site, .name = name, .inlinee = inlinee};
    return pk_sample_insert(&profile->arena, caller, PK_SAMPLE_INLINEES, entry) ? inlinee : NULL;
}
