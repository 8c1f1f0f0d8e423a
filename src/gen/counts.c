#include "gen/counts.h"

#include "base/num.h"

bool pk_counts_set_kind(struct pk_counts *counts, bool has_contexts, struct pk_error *err) {
    if (counts->contexts.strings.count && counts->has_contexts != has_contexts)
        return pk_fail(err, PK_ERR_INCOMPATIBLE,
                       "has %s, unlike the input before it; make a profile of each kind",
                       has_contexts ? "call stacks" : "no call stacks");
    counts->has_contexts = has_contexts;
    /* The empty context is always number 0. */
    return pk_counts_intern_context(counts, NULL, 0) != PK_NO_ID || pk_fail_nomem(err);
}

uint32_t pk_counts_intern_context(struct pk_counts *counts, const uint64_t *items, size_t n) {
    return pk_intern(&counts->contexts, (struct pk_str){n ? (const char *)items : "", n * sizeof *items});
}

bool pk_counts_add(struct pk_counts *counts, pk_counted_list *list, struct pk_counted item,
                   struct pk_error *err) {
    if (item.count >= PK_COUNTS_MAX_TOTAL - counts->total) return pk_fail_too_many_counts(err);
    counts->total += item.count;
    if (item.count == 0) return true;
    return pk_vec_push(list, item) || pk_fail_nomem(err);
}

/* Three stable passes sort by context, then by `from`, then by `to`. */
static uint64_t sort_key(const struct pk_counted *item, int pass) {
    return pass == 0 ? item->to : pass == 1 ? item->from : item->context;
}

static bool is_same(const struct pk_counted *a, const struct pk_counted *b) {
    return a->context == b->context && a->from == b->from && a->to == b->to;
}

static bool sort_list(pk_counted_list *list) {
    struct pk_keyed *order = calloc(list->count + 1, sizeof *order);
    pk_counted_list sorted = {0};
    bool ok = order && pk_vec_reserve(&sorted, list->count + 1);
    for (size_t i = 0; ok && i < list->count; i++) order[i].value = i;
    for (int pass = 0; ok && pass < 3; pass++) {
        for (size_t i = 0; i < list->count; i++) order[i].key = sort_key(&list->items[order[i].value], pass);
        ok = pk_sort_keyed(order, list->count);
    }
    for (size_t i = 0; ok && i < list->count; i++) {
        const struct pk_counted *item = &list->items[order[i].value];
        if (sorted.count && is_same(&sorted.items[sorted.count - 1], item))
            sorted.items[sorted.count - 1].count += item->count;
        else
            sorted.items[sorted.count++] = *item;
    }
    free(order);
    pk_vec_deinit(list);
    *list = sorted;
    return ok;
}

bool pk_counts_sort(struct pk_counts *counts, struct pk_error *err) {
    if (!sort_list(&counts->ranges)) return pk_fail_nomem(err);
    return sort_list(&counts->branches) || pk_fail_nomem(err);
}

void pk_counts_deinit(struct pk_counts *counts) {
    pk_interner_deinit(&counts->contexts);
    pk_map_deinit(&counts->inlined_contexts);
    pk_vec_deinit(&counts->ranges);
    pk_vec_deinit(&counts->branches);
}

struct pk_counted_slice pk_counted_of(const pk_counted_list *list, uint32_t context) {
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].context < context)
            low = middle + 1;
        else
            high = middle;
    }
    while (high < list->count && list->items[high].context == context) high++;
    return (struct pk_counted_slice){high > low ? list->items + low : NULL, high - low};
}

bool pk_spans_add_ranges(pk_spans *spans, struct pk_counted_slice ranges) {
    if (!pk_vec_reserve(spans, ranges.count)) return false;
    for (size_t i = 0; i < ranges.count; i++) {
        const struct pk_counted *range = &ranges.items[i];
        spans->items[spans->count++] = (struct pk_span){range->from, range->to + 1, range->count};
    }
    return true;
}

/* Sweeps over the sorted ends of the spans, and keeps the sum of those that are open. The value stored with
 * an end is twice the span's count, plus one if it is the start. */
bool pk_spans_flatten(pk_spans *spans) {
    size_t n_ends = 2 * spans->count;
    struct pk_keyed *ends = calloc(n_ends + 1, sizeof *ends);
    if (!ends) return false;
    for (size_t i = 0; i < spans->count; i++) {
        ends[2 * i] = (struct pk_keyed){spans->items[i].start, 2 * spans->items[i].count + 1};
        ends[2 * i + 1] = (struct pk_keyed){spans->items[i].end, 2 * spans->items[i].count};
    }
    spans->count = 0;
    bool ok = pk_sort_keyed(ends, n_ends) && pk_vec_reserve(spans, n_ends);
    uint64_t count = 0;
    for (size_t i = 0, n_open = 0; ok && i + 1 < n_ends; i++) {
        bool opens = ends[i].value & 1;
        n_open = opens ? n_open + 1 : n_open - 1;
        count = opens ? count + ends[i].value / 2 : count - ends[i].value / 2;
        if (n_open && ends[i].key < ends[i + 1].key)
            spans->items[spans->count++] = (struct pk_span){ends[i].key, ends[i + 1].key, count};
    }
    free(ends);
    return ok;
}

/* A repeat is `period` matches in a row, so trying every period-th item cannot miss one. */
static bool may_have_repeat(const uint64_t *items, size_t n, size_t period) {
    for (size_t i = 2 * period - 1; i < n; i += period)
        if (items[i] == items[i - period]) return true;
    return false;
}

size_t pk_spans_seek(const pk_spans *spans, uint64_t address) {
    size_t low = 0, high = spans->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (spans->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Wherever `period` items repeat the `period` before them, drops the repeat. */
static size_t drop_repeats(uint64_t *items, size_t n, size_t period) {
    size_t n_kept = period, n_matching = 0;
    for (size_t i = period; i < n; i++) {
        n_matching = items[i] == items[n_kept - period] ? n_matching + 1 : 0;
        items[n_kept++] = items[i];
        if (n_matching == period) {
            n_kept -= period;
            n_matching = 0;
        }
    }
    return n_kept;
}

size_t pk_shorten_callers(uint64_t *items, size_t n, struct pk_setting max_cycle_frames,
                          struct pk_setting max_callers) {
    for (size_t period = 1; period <= n / 2 && (!max_cycle_frames.is_set || period <= max_cycle_frames.value);
         period++)
        if (may_have_repeat(items, n, period)) n = drop_repeats(items, n, period);
    /* A context also holds its own function and, for head counts, one that it calls. */
    size_t n_kept = PK_MIN(n, (size_t)PK_SAMPLE_MAX_DEPTH - 2);
    if (max_callers.is_set) n_kept = PK_MIN(n_kept, max_callers.value);
    if (n_kept < n) memmove(items, items + n - n_kept, n_kept * sizeof *items);
    return n_kept;
}
