/* LLVM inserts the names in sorted order, each at the front of its chain, into a table of 64 buckets that
 * doubles whenever it would be three quarters full, and that is cut to size at the end. Each resizing
 * reverses every chain.
 *
 * So a name's place in its chain follows from its age, the number of resizings after its insertion: first
 * come the even ages, youngest first and by falling name, then the odd ages, oldest first and by rising name.
 * Finding the ages takes only a few ranks of the sorted order, which is far less work than sorting long
 * names. */
#include "base/bucket_order.h"

#include <stdlib.h>

#include "base/num.h"
#include "base/sort.h"
#include "base/str.h"

enum {
    INITIAL_BUCKETS = 64,
    MAX_AGE = 32,
};

struct items {
    const uint32_t *hashes;
    const struct pk_str *names;
    uint8_t *ages;
    size_t n;
};

static int by_place_in_chain(const void *left, const void *right, void *context) {
    const struct items *items = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    // A table that shrinks takes its old buckets in order, so the last is first. Otherwise these are equal.
    uint32_t old_a = items->hashes[a] % INITIAL_BUCKETS, old_b = items->hashes[b] % INITIAL_BUCKETS;
    if (old_a != old_b) return PK_ORDER(old_b, old_a);
    uint8_t age_a = items->ages[a], age_b = items->ages[b];
    if (age_a % 2 != age_b % 2) return age_a % 2 ? 1 : -1;
    int if_even = age_a != age_b ? PK_ORDER(age_a, age_b)
                  : items->names ? pk_str_compare(items->names[b], items->names[a])
                                 : PK_ORDER(b, a);
    return age_a % 2 ? -if_even : if_even;
}

static size_t final_size(size_t n_items) {
    size_t n_buckets = 1;
    while (n_items > 2 && n_buckets <= 4 * n_items / 3) n_buckets *= 2;
    return n_buckets;
}

static bool find_ages(const struct items *items, size_t n_buckets) {
    size_t n_before_doubling[MAX_AGE] = {0}, n_doublings = 0;
    for (size_t size = INITIAL_BUCKETS; size < n_buckets; size *= 2)
        n_before_doubling[n_doublings++] = size / 4 * 3 - 1;
    if (items->names &&
        !pk_divide_strings(items->names, items->n, n_before_doubling, n_doublings, items->ages))
        return false;
    for (size_t i = 0, n_passed = 0; i < items->n; i++) {
        n_passed += n_passed < n_doublings && n_before_doubling[n_passed] == i;
        size_t n_missed = items->names ? items->ages[i] : n_passed;
        items->ages[i] = (uint8_t)(n_doublings - n_missed + (n_buckets < INITIAL_BUCKETS));
    }
    return true;
}

static void fill_buckets(struct pk_bucket_order *order, struct items *items) {
    size_t mask = order->n_buckets - 1;
    for (size_t i = 0; i < items->n; i++) order->starts[items->hashes[i] & mask]++;
    for (size_t bucket = 1; bucket <= order->n_buckets; bucket++)
        order->starts[bucket] += order->starts[bucket - 1];
    for (uint32_t i = 0; i < items->n; i++) order->items[--order->starts[items->hashes[i] & mask]] = i;
    for (size_t bucket = 0; bucket < order->n_buckets; bucket++) {
        size_t size = order->starts[bucket + 1] - order->starts[bucket];
        order->n_buckets_used += size > 0;
        if (size > 1)
            qsort_r(order->items + order->starts[bucket], size, sizeof *order->items, by_place_in_chain,
                    items);
    }
}

bool pk_bucket_order_init(struct pk_bucket_order *order, const uint32_t *hashes, const struct pk_str *names,
                          size_t n) {
    *order =
        (struct pk_bucket_order){.items = calloc(n + 1, sizeof *order->items), .n_buckets = final_size(n)};
    order->starts = calloc(order->n_buckets + 1, sizeof *order->starts);
    struct items items = {hashes, names, calloc(n + 1, 1), n};
    bool ok = order->items && order->starts && items.ages && find_ages(&items, order->n_buckets);
    if (ok) fill_buckets(order, &items);
    free(items.ages);
    return ok;
}

void pk_bucket_order_deinit(struct pk_bucket_order *order) {
    free(order->items);
    free(order->starts);
}
