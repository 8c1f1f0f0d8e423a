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

#include "base/divide.h"
#include "base/num.h"
#include "base/str.h"

enum {
    INITIAL_BUCKETS = 64
};

static int by_place_in_chain(const void *left, const void *right, void *context) {
    const struct pk_bucket_order *order = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    if (order->n_buckets < INITIAL_BUCKETS) {
        // A table that shrinks takes its old buckets in order, so the last is first.
        uint32_t old_a = order->hashes[a] % INITIAL_BUCKETS, old_b = order->hashes[b] % INITIAL_BUCKETS;
        if (old_a != old_b) return PK_ORDER(old_b, old_a);
    }
    uint8_t age_a = order->ages[a], age_b = order->ages[b];
    if (age_a % 2 != age_b % 2) return age_a % 2 ? 1 : -1;
    int if_even = age_a != age_b ? PK_ORDER(age_a, age_b)
                  : order->names ? pk_str_compare(order->names[b], order->names[a])
                                 : PK_ORDER(b, a);
    return age_a % 2 ? -if_even : if_even;
}

static size_t final_size(size_t n_items) {
    size_t n_buckets = 1;
    while (n_items > 2 && n_buckets <= 4 * n_items / 3) n_buckets *= 2;
    return n_buckets;
}

static bool find_ages(struct pk_bucket_order *order, size_t n, unsigned n_threads) {
    size_t n_before_doubling[PK_MAX_DIVIDING_RANKS] = {0}, n_doublings = 0;
    for (size_t size = INITIAL_BUCKETS; size < order->n_buckets; size *= 2)
        n_before_doubling[n_doublings++] = size / 4 * 3 - 1;
    uint8_t *ages = order->ages; // at first, how many doublings each item missed
    if (order->names &&
        !pk_divide_many_strings(order->names, n, n_before_doubling, n_doublings, ages, n_threads))
        return false;
    for (size_t i = 0, n_missed = 0; !order->names && i < n; i++) {
        n_missed += n_missed < n_doublings && n_before_doubling[n_missed] == i;
        ages[i] = (uint8_t)n_missed;
    }
    size_t n_resizings = n_doublings + (order->n_buckets < INITIAL_BUCKETS);
    for (size_t i = 0; i < n; i++) ages[i] = (uint8_t)(n_resizings - ages[i]);
    return true;
}

static void fill_buckets(struct pk_bucket_order *order, size_t n) {
    size_t mask = order->n_buckets - 1, n_used = 0;
    uint32_t *starts = order->starts, end = 0;
    for (size_t i = 0; i < n; i++) starts[order->hashes[i] & mask]++;
    for (size_t bucket = 0; bucket <= mask + 1; bucket++) {
        n_used += starts[bucket] > 0;
        starts[bucket] = end += starts[bucket];
    }
    order->n_buckets_used = n_used;
    for (uint32_t i = 0; i < n; i++) order->items[--starts[order->hashes[i] & mask]] = i;
}

bool pk_bucket_order_init(struct pk_bucket_order *order, const uint32_t *hashes, const struct pk_str *names,
                          size_t n, unsigned n_threads) {
    *order = (struct pk_bucket_order){.n_buckets = final_size(n), .hashes = hashes, .names = names};
    order->ages = calloc(n + 1, 1);
    if (!order->ages || !find_ages(order, n, n_threads)) return false;
    order->items = malloc((n + 1) * sizeof *order->items);
    order->starts = calloc(order->n_buckets + 1, sizeof *order->starts);
    if (!order->items || !order->starts) return false;
    fill_buckets(order, n);
    return true;
}

void pk_bucket_order_settle(struct pk_bucket_order *order, size_t first_bucket, size_t end_bucket) {
    for (size_t bucket = first_bucket; bucket < end_bucket; bucket++) {
        uint32_t *chain = order->items + order->starts[bucket];
        size_t length = order->starts[bucket + 1] - order->starts[bucket];
        if (length < 2) continue;
        if (length > 2) {
            qsort_r(chain, length, sizeof *chain, by_place_in_chain, order);
        } else if (by_place_in_chain(&chain[0], &chain[1], order) > 0) {
            uint32_t first = chain[0];
            chain[0] = chain[1];
            chain[1] = first;
        }
    }
}

void pk_bucket_order_deinit(struct pk_bucket_order *order) {
    free(order->items);
    free(order->starts);
    free(order->ages);
}
