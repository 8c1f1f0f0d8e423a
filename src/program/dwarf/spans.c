/* One sweep over the claims by rising start, with a heap of those that have begun. */
#include "program/dwarf/spans.h"

#include "base/num.h"
#include "base/sort.h"

/* Indexes of claims, the largest on top. */
struct heap {
    size_t *items;
    size_t count;
};

static void heap_push(struct heap *heap, size_t item) {
    size_t at = heap->count++;
    for (; at > 0 && heap->items[(at - 1) / 2] < item; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

static void heap_pop(struct heap *heap) {
    size_t item = heap->items[--heap->count], at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && heap->items[child + 1] > heap->items[child]) child++;
        if (heap->items[child] < item) break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = item;
}

static bool append(pk_owned_span_vec *spans, struct pk_owned_span span) {
    struct pk_owned_span *last = spans->count ? &spans->items[spans->count - 1] : NULL;
    if (!last || last->end != span.start || last->owner != span.owner) return pk_vec_push(spans, span);
    last->end = span.end;
    return true;
}

static bool sweep(const pk_owned_span_vec *claims, const struct pk_keyed *starts, struct heap *open,
                  pk_owned_span_vec *spans) {
    uint64_t at = 0;
    for (size_t next = 0; next < claims->count || open->count;) {
        if (open->count == 0) at = starts[next].key;
        for (; next < claims->count && starts[next].key <= at; next++) heap_push(open, starts[next].value);
        while (open->count && claims->items[open->items[0]].end <= at) heap_pop(open);
        if (open->count == 0) continue;
        const struct pk_owned_span *winner = &claims->items[open->items[0]];
        uint64_t end = next < claims->count ? PK_MIN(winner->end, starts[next].key) : winner->end;
        if (!append(spans, (struct pk_owned_span){at, end, winner->owner})) return false;
        at = end;
    }
    return true;
}

bool pk_span_map_build(struct pk_span_map *map, const pk_owned_span_vec *claims, struct pk_arena *arena) {
    *map = (struct pk_span_map){0};
    if (claims->count == 0) return true;
    struct pk_keyed *starts = calloc(claims->count, sizeof *starts);
    struct heap open = {.items = calloc(claims->count, sizeof *open.items)};
    pk_owned_span_vec spans = {0};
    for (size_t i = 0; starts && i < claims->count; i++)
        starts[i] = (struct pk_keyed){claims->items[i].start, i};
    bool ok = starts && open.items;
    if (ok) ok = pk_sort_keyed(starts, claims->count);
    if (ok) ok = sweep(claims, starts, &open, &spans);
    if (ok) map->spans = pk_arena_copy(arena, spans.items, spans.count, sizeof *spans.items);
    if (map->spans) map->count = spans.count;
    free(starts);
    free(open.items);
    pk_vec_deinit(&spans);
    return map->spans != NULL;
}

uint32_t pk_span_map_find(const struct pk_span_map *map, uint64_t address, uint64_t *end) {
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->spans[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == map->count) return PK_NO_OWNER;
    const struct pk_owned_span *span = &map->spans[low];
    bool is_inside = span->start <= address;
    *end = PK_MIN(*end, is_inside ? span->end : span->start);
    return is_inside ? span->owner : PK_NO_OWNER;
}
