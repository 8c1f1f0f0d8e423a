#include "instr/bucket_table.h"

#include <stdlib.h>

enum {
    INITIAL_BUCKETS = 64
};

static void insert_at_front(struct pk_bucket_table *table, uint32_t item, const uint32_t *hashes) {
    uint32_t *first = &table->first[hashes[item - 1] & (table->n_buckets - 1)];
    table->next[item] = *first;
    *first = item;
}

static bool resize(struct pk_bucket_table *table, size_t n_buckets, const uint32_t *hashes) {
    struct pk_bucket_table resized = {n_buckets, calloc(n_buckets, sizeof *table->first), table->next};
    if (!resized.first) return false;
    for (size_t bucket = 0; bucket < table->n_buckets; bucket++) {
        for (uint32_t item = table->first[bucket], next; item; item = next) {
            next = table->next[item];
            insert_at_front(&resized, item, hashes);
        }
    }
    free(table->first);
    *table = resized;
    return true;
}

static size_t final_size(size_t n_items) {
    size_t n_buckets = 1;
    while (n_items > 2 && n_buckets <= 4 * n_items / 3) n_buckets *= 2;
    return n_buckets;
}

bool pk_bucket_table_build(struct pk_bucket_table *table, const uint32_t *hashes, size_t n) {
    *table = (struct pk_bucket_table){.next = calloc(n + 1, sizeof *table->next)};
    if (!table->next || !resize(table, INITIAL_BUCKETS, hashes)) return false;
    for (size_t item = 1; item <= n; item++) {
        if (4 * item >= 3 * table->n_buckets && !resize(table, 2 * table->n_buckets, hashes)) return false;
        insert_at_front(table, (uint32_t)item, hashes);
    }
    return table->n_buckets == final_size(n) || resize(table, final_size(n), hashes);
}

void pk_bucket_table_deinit(struct pk_bucket_table *table) {
    free(table->first);
    free(table->next);
}
