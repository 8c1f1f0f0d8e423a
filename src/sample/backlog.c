#include "sample/backlog.h"

static int compare_entries(const struct pk_sample_entry *a, const struct pk_sample_entry *b) {
    return a->site != b->site ? PK_ORDER(a->site, b->site) : PK_ORDER(a->name, b->name);
}

static int compare_waiting(const void *left, const void *right) {
    const struct pk_sample_waiting *a = left, *b = right;
    return a->list != b->list ? PK_ORDER((uintptr_t)a->list, (uintptr_t)b->list)
                              : compare_entries(&a->entry, &b->entry);
}

/* The entry's key in `places`, or the free one that it would get. */
static uint64_t key_of(const struct pk_sample_backlog *backlog, const struct pk_sample_entries *list,
                       const struct pk_sample_entry *entry) {
    const uint64_t identity[] = {(uintptr_t)list, entry->site, entry->name};
    for (uint64_t key = pk_hash_bytes(identity, sizeof identity);; key++) {
        uint64_t place = pk_map_get(&backlog->places, key);
        if (!place) return key;
        const struct pk_sample_waiting *found = &backlog->waiting.items[place - 1];
        if (found->list == list && compare_entries(&found->entry, entry) == 0) return key;
    }
}

struct pk_sample_entry *pk_sample_backlog_find(const struct pk_sample_backlog *backlog,
                                               const struct pk_sample_entries *list,
                                               const struct pk_sample_entry *like) {
    uint64_t place = pk_map_get(&backlog->places, key_of(backlog, list, like));
    return place ? &backlog->waiting.items[place - 1].entry : NULL;
}

bool pk_sample_backlog_put(struct pk_sample_backlog *backlog, struct pk_sample_entries *list,
                           struct pk_sample_entry entry) {
    return pk_vec_push(&backlog->waiting, (struct pk_sample_waiting){list, entry}) &&
           pk_map_put(&backlog->places, key_of(backlog, list, &entry), backlog->waiting.count);
}

/* `waiting` are sorted, and all for one list. */
static bool insert_all(struct pk_arena *arena, const struct pk_sample_waiting *waiting, size_t n_waiting) {
    struct pk_sample_entries *list = waiting->list;
    uint64_t count = list->count + n_waiting, capacity = count + list->count / 2;
    if (count > list->capacity) {
        struct pk_sample_entry *grown =
            capacity > UINT32_MAX ? NULL : pk_arena_array(arena, struct pk_sample_entry, capacity);
        if (!grown) return false;
        list->items = memcpy(grown, list->items, list->count * sizeof *grown);
        list->capacity = (uint32_t)capacity;
    }
    struct pk_sample_entry *items = list->items;
    for (size_t n_old = list->count, next = count; n_waiting;) {
        bool old_is_later = n_old && compare_entries(&items[n_old - 1], &waiting[n_waiting - 1].entry) > 0;
        items[--next] = old_is_later ? items[--n_old] : waiting[--n_waiting].entry;
    }
    list->count = (uint32_t)count;
    return true;
}

bool pk_sample_backlog_finish(struct pk_sample_backlog *backlog, struct pk_arena *arena) {
    struct pk_sample_waiting *waiting = backlog->waiting.items;
    size_t n_waiting = backlog->waiting.count;
    if (!waiting) return true;
    qsort(waiting, n_waiting, sizeof *waiting, compare_waiting);
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < n_waiting; first = end) {
        while (end < n_waiting && waiting[end].list == waiting[first].list) end++;
        ok = insert_all(arena, waiting + first, end - first);
    }
    pk_vec_deinit(&backlog->waiting);
    pk_map_deinit(&backlog->places);
    return ok;
}
