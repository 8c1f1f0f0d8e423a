/* The chained hash table of an indexed profile. Readers take a bucket's items in any order, but the same
 * bytes as LLVM's need the order that its table has after growing step by step. */
#ifndef PK_INSTR_BUCKET_TABLE_H
#define PK_INSTR_BUCKET_TABLE_H

#include "profkit/base.h"

/* Items are numbered from 1, and 0 ends a chain. */
struct pk_bucket_table {
    size_t n_buckets;
    uint32_t *first; /* by bucket */
    uint32_t *next;  /* by item */
};

/* Inserts items 1 to n, where item i has the low hash bits hashes[i - 1]. Release the table even on failure,
 * which is for lack of memory. */
bool pk_bucket_table_build(struct pk_bucket_table *table, const uint32_t *hashes, size_t n);
void pk_bucket_table_deinit(struct pk_bucket_table *table);

#endif
