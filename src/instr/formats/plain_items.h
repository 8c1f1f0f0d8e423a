/* Most names in an indexed profile have one record, with only counters. This walks a run of such items within
 * the input's window. Anything else ends the run, damage included, and is left to the full reader. */
#ifndef PK_INSTR_FORMATS_PLAIN_ITEMS_H
#define PK_INSTR_FORMATS_PLAIN_ITEMS_H

#include "instr/formats/indexed_format.h"
#include "instr/formats/value_data.h"

/* How many items are still to come. */
struct pk_items_left {
    uint64_t in_file;
    uint32_t in_bucket;
};

struct pk_plain_run {
    const uint8_t *next, *end;
    struct pk_items_left left;
    uint64_t fixed_size; /* of a record, without its counters */
    /* The sizes of the bitmap and of the uniformity bits are the words before the value data. Each mask is
     * all ones if the version has that word. */
    uint64_t last_word_mask, second_last_word_mask;
};

struct pk_plain_item {
    struct pk_str name;
    uint64_t name_hash, hash;
    const uint8_t *counters;
    uint32_t n_counters;
};

/* For versions that have value data. */
static inline struct pk_plain_run pk_plain_run_over(const uint8_t *bytes, size_t size,
                                                    struct pk_items_left left, uint32_t version) {
    uint64_t n_empty_parts = (version >= PK_INDEXED_BITMAPS) + (version >= PK_INDEXED_UNIFORMITY);
    return (struct pk_plain_run){.next = bytes,
                                 .end = bytes + size,
                                 .left = left,
                                 .fixed_size = 8 * (3 + n_empty_parts),
                                 .last_word_mask = n_empty_parts >= 1 ? UINT64_MAX : 0,
                                 .second_last_word_mask = n_empty_parts >= 2 ? UINT64_MAX : 0};
}

/* False at the end of the run. The header is loaded before the bounds are tested, which the input's slack
 * allows. */
static PK_ALWAYS_INLINE bool pk_plain_run_next(struct pk_plain_run *run, struct pk_plain_item *item) {
    // Without a branch, which would be mispredicted for most buckets.
    uint32_t starts_bucket = -(uint32_t)(run->left.in_bucket == 0);
    uint32_t n_in_bucket = run->left.in_bucket | (starts_bucket & pk_load_le16(run->next));
    const uint8_t *header = run->next + (starts_bucket & 2), *name = header + PK_INDEXED_ITEM_HEADER_BYTES;
    if ((uint64_t)n_in_bucket - 1 >= run->left.in_file) return false;
    uint64_t name_size = pk_load_le64(header + 8), data_size = pk_load_le64(header + 16);
    uint64_t counters_size = data_size - run->fixed_size;
    if (((name_size - 1) | (counters_size - 1)) > INT32_MAX) return false;
    if ((int64_t)(name_size + data_size) > run->end - name) return false;

    const uint8_t *data = name + name_size, *values = data + data_size - PK_VALUE_BLOCK_HEADER_BYTES;
    uint64_t differences = (pk_load_le64(data + 8) ^ counters_size / 8) | counters_size % 8;
    differences |= pk_load_le64(values) ^ PK_VALUE_BLOCK_HEADER_BYTES;
    differences |= pk_load_le64(values - 8) & run->last_word_mask;
    differences |= pk_load_le64(values - 16) & run->second_last_word_mask;
    if (differences) return false;

    *item = (struct pk_plain_item){.name = {(const char *)name, name_size},
                                   .name_hash = pk_load_le64(header),
                                   .hash = pk_load_le64(data),
                                   .counters = data + 16,
                                   .n_counters = (uint32_t)(counters_size / 8)};
    run->next = data + data_size;
    run->left = (struct pk_items_left){run->left.in_file - 1, n_in_bucket - 1};
#pragma GCC unroll 4
    for (size_t ahead = 1024; ahead < 1024 + 256; ahead += 64) PK_PREFETCH_AHEAD(header, ahead);
    return true;
}

#endif
