/* The indexed (.profdata) format, which is little-endian throughout:
 *
 *     header        magic, version word, unused (see intermediate.h), hash type, the sections' offsets
 *     summaries     one, or two with context-sensitive records
 *     buckets       u16 number of items; each item is u64 MD5, u64 name size, u64 data size, name, records
 *     bucket index  u64 number of buckets, u64 number of items, each bucket's offset
 *     MemProf, binary ids, vtable names, temporal traces
 *
 * A record is its hash, its counters, its bitmap (a word for each byte), its uniformity bits and its value
 * data. Each version only adds to the one before. */
#ifndef PK_INSTR_FORMATS_INDEXED_FORMAT_H
#define PK_INSTR_FORMATS_INDEXED_FORMAT_H

#include <stddef.h>
#include <stdint.h>

#define PK_INDEXED_MAGIC UINT64_C(0x8169666f72706cff)

/* The first version that has each thing. */
enum pk_indexed_version {
    PK_INDEXED_OLDEST = 1,
    PK_INDEXED_COUNTER_COUNT = 2,
    PK_INDEXED_VALUE_DATA = 3,
    PK_INDEXED_SUMMARY = 4,
    PK_INDEXED_SECOND_FRONT_END_HASH = 5,
    PK_INDEXED_LOGICAL_OPERATOR_COUNTERS = 7,
    PK_INDEXED_MEMPROF = 8,
    PK_INDEXED_BINARY_IDS = 9,
    PK_INDEXED_TRACES = 10,
    PK_INDEXED_BITMAPS = 11,
    PK_INDEXED_VTABLES = 12, /* and a new meaning for the bits of bitmaps */
    PK_INDEXED_60_BIT_HASHES = 13,
    PK_INDEXED_UNIFORMITY = 14,
    PK_INDEXED_NEWEST = 14,
};

/* In the header's order. */
enum pk_indexed_section {
    PK_SECTION_BUCKET_INDEX,
    PK_SECTION_MEMPROF,
    PK_SECTION_BINARY_IDS,
    PK_SECTION_TRACES,
    PK_SECTION_VTABLE_NAMES,
    PK_INDEXED_SECTIONS
};

enum {
    PK_INDEXED_FIXED_HEADER_BYTES = 32,
    PK_INDEXED_ITEM_HEADER_BYTES = 24,
    PK_INDEXED_SUMMARY_FIELDS = 6,
};

/* How many section offsets the header has. */
static inline size_t pk_indexed_section_count(uint32_t version) {
    return 1u + (version >= PK_INDEXED_MEMPROF) + (version >= PK_INDEXED_BINARY_IDS) +
           (version >= PK_INDEXED_TRACES) + (version >= PK_INDEXED_VTABLES);
}

#endif
