/* Where each version of the raw (.profraw) format keeps its fields. The runtime shares this table, so it
 * depends on nothing else.
 *
 * A file is one or more profiles back to back, one for each executable or shared library. A profile is a
 * header of 64-bit words; binary ids; function records; counters; MC/DC bitmaps; uniform counters; names;
 * vtable records; vtable names; and value data. Integers have the byte order of the profiled machine. */
#ifndef PK_INSTR_FORMATS_RAW_FORMAT_H
#define PK_INSTR_FORMATS_RAW_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PK_RAW_MAGIC_64 UINT64_C(0xff6c70726f667281)
#define PK_RAW_MAGIC_32 UINT64_C(0xff6c70726f665281)

enum {
    PK_RAW_OLDEST = 4,
    PK_RAW_NEWEST = 11,
    PK_RAW_MAX_HEADER_BYTES = 152,
    PK_RAW_MAX_RECORD_BYTES = 72,
};

/* Byte offsets of the header's words after the magic (0) and the version (8). 0 means absent. */
struct pk_raw_header_format {
    uint8_t size;
    uint8_t binary_ids_size, n_records, padding_before_counters, n_counters, padding_after_counters;
    uint8_t n_bitmap_bytes, padding_after_bitmaps, n_uniform_counters, padding_after_uniform, uniform_delta;
    uint8_t names_size, counters_delta, bitmap_delta, names_delta, n_vtables, vtable_names_size,
        last_value_kind;
};

/* Byte offsets of a record's fields after the name's MD5 (0) and the function's hash (8). 0 means absent. */
struct pk_raw_record_format {
    uint8_t size;
    uint8_t counters, uniform_counters, bitmap, function, values; /* pointers */
    uint8_t n_counters;                                           /* 32 bits */
    uint8_t n_sites;                                              /* 16 bits for each value kind */
    uint8_t n_bitmap_bytes;                                       /* 32 bits */
};

struct pk_raw_format {
    uint8_t version, n_value_kinds;
    bool relative_pointers; /* a record's counter and bitmap pointers are relative to the record */
    bool unpadded_ids;      /* binary ids may lack their padding to 8 bytes */
    struct pk_raw_header_format header;
    struct pk_raw_record_format record64, record32;
    uint8_t oldest_indexed; /* the indexed version of the oldest compiler that writes this raw version */
};

/* A new version is a row here, and a new PK_RAW_NEWEST. NULL for a version that is not known. */
static inline const struct pk_raw_format *pk_raw_format_of(uint32_t version) {
    // clang-format off
    static const struct pk_raw_format formats[] = {
        // header: size ids recs pad cnts pad bits pad unif pad delta names deltas: cnts bits names vtbl vnames kind
        {4,  2, false, false, { 64,  0, 16,  0, 24,  0,  0,  0,  0,  0,  0, 32,  40,   0,  48,   0,   0,  56},
         {48, 16,  0,  0, 24, 32, 40, 44,  0}, {40, 16,  0,  0, 20, 24, 28, 32,  0}, 5},
        {5,  2, false, false, { 80,  0, 16, 24, 32, 40,  0,  0,  0,  0,  0, 48,  56,   0,  64,   0,   0,  72},
         {48, 16,  0,  0, 24, 32, 40, 44,  0}, {40, 16,  0,  0, 20, 24, 28, 32,  0}, 5},
        {6,  2, false, true,  { 88, 80, 16, 24, 32, 40,  0,  0,  0,  0,  0, 48,  56,   0,  64,   0,   0,  72},
         {48, 16,  0,  0, 24, 32, 40, 44,  0}, {40, 16,  0,  0, 20, 24, 28, 32,  0}, 7},
        {7,  2, false, true,  { 88, 16, 24, 32, 40, 48,  0,  0,  0,  0,  0, 56,  64,   0,  72,   0,   0,  80},
         {48, 16,  0,  0, 24, 32, 40, 44,  0}, {40, 16,  0,  0, 20, 24, 28, 32,  0}, 7},
        {8,  2, true,  false, { 88, 16, 24, 32, 40, 48,  0,  0,  0,  0,  0, 56,  64,   0,  72,   0,   0,  80},
         {48, 16,  0,  0, 24, 32, 40, 44,  0}, {40, 16,  0,  0, 20, 24, 28, 32,  0}, 7},
        {9,  2, true,  false, {112, 16, 24, 32, 40, 48, 56, 64,  0,  0,  0, 72,  80,  88,  96,   0,   0, 104},
         {64, 16,  0, 24, 32, 40, 48, 52, 56}, {48, 16,  0, 20, 24, 28, 32, 36, 40}, 11},
        {10, 3, true,  false, {128, 16, 24, 32, 40, 48, 56, 64,  0,  0,  0, 72,  80,  88,  96, 104, 112, 120},
         {64, 16,  0, 24, 32, 40, 48, 52, 60}, {48, 16,  0, 20, 24, 28, 32, 36, 44}, 12},
        {11, 3, true,  false, {152, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136, 144},
         {72, 16, 24, 32, 40, 48, 56, 60, 68}, {56, 16, 20, 24, 28, 32, 36, 40, 48}, 14},
    };
    // clang-format on
    _Static_assert(sizeof formats / sizeof *formats == PK_RAW_NEWEST - PK_RAW_OLDEST + 1,
                   "a row for each version");
    return version >= PK_RAW_OLDEST && version <= PK_RAW_NEWEST ? &formats[version - PK_RAW_OLDEST] : NULL;
}

#endif
