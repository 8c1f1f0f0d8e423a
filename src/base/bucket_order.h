/* The order of the items in an indexed profile's hash table. Readers take a bucket's items in any order, but
 * the same bytes as LLVM's need its order. */
#ifndef PK_BASE_BUCKET_ORDER_H
#define PK_BASE_BUCKET_ORDER_H

#include "profkit/base.h"

struct pk_bucket_order {
    uint32_t *items;  /* their numbers, by bucket */
    uint32_t *starts; /* of each bucket in `items`, and then their end */
    size_t n_buckets, n_buckets_used;
    /* The rest is private. */
    const uint32_t *hashes;
    const struct pk_str *names;
    uint8_t *ages;
};

/* Borrows the low bits of each item's hash, and the names. Items count as inserted in the order of their
 * names, or with no names in that of their numbers. Release the order even on failure, which is for lack of
 * memory. */
bool pk_bucket_order_init(struct pk_bucket_order *order, const uint32_t *hashes, const struct pk_str *names,
                          size_t n, unsigned n_threads);
/* Puts the items of these buckets in file order. Threads may settle different buckets at once. */
void pk_bucket_order_settle(struct pk_bucket_order *order, size_t first_bucket, size_t end_bucket);
void pk_bucket_order_deinit(struct pk_bucket_order *order);

#endif
