/* The part of a raw profile that is the same for every run of one binary: header, binary ids, function
 * records and names. It is parsed once. Later files are only compared with it, byte for byte but for the
 * words that address randomisation moves, so that a damaged one is still caught. */
#ifndef PK_INSTR_FORMATS_RAW_LAYOUT_H
#define PK_INSTR_FORMATS_RAW_LAYOUT_H

#include "instr/formats/kernels.h"
#include "instr/formats/raw_header.h"
#include "instr/model/name_table.h"

enum {
    PK_RAW_RECORDS_PER_BATCH = 64
};

/* A function record, decoded. Positions are indexes into the module's arrays. */
struct pk_raw_function {
    uint64_t name_hash, hash;
    uint64_t timestamp, first_counter, first_bitmap_byte, first_uniform;
    uint32_t n_counters, bitmap_size;
    uint32_t n_sites[PK_VALUE_KINDS];
};

/* When two object files define one weak function, the linker keeps the first definition and points both
 * records at its counters. The later record is then a copy, whose counts must not be taken again. */
enum pk_raw_role {
    PK_RAW_ORIGINAL,
    PK_RAW_COPY,         /* of an identical definition, so it is left out */
    PK_RAW_UNUSED_RIVAL, /* it has another function hash: a definition that never runs, so its counts are 0 */
};

/* A record that has value sites. */
struct pk_raw_profiled {
    uint32_t index;
    uint32_t n_sites[PK_VALUE_KINDS];
};

struct pk_raw_layout {
    struct pk_raw_header header; /* of the file that it came from */
    uint8_t *bytes;              /* holds the next four */
    size_t size_bytes;
    const uint8_t *records, *ids_section, *names_section, *vtable_names_section;
    /* The bits of records that must not change. */
    uint8_t mask[PK_RAW_RECORDS_PER_BATCH * PK_RAW_MAX_RECORD_BYTES];
    PK_VEC(struct pk_raw_profiled) profiled;
    bool has_call_sites;
    uint8_t *roles; /* an enum pk_raw_role for each record; NULL if all are originals */
    pk_strs binary_ids;
    /* These wait for pk_raw_layout_find_names. */
    struct pk_name **names; /* by record */
    pk_strs vtable_names;
    struct pk_arena arena;
};

/* Copies and checks all but the names. Release the layout even if this fails. */
bool pk_raw_layout_load(struct pk_raw_layout *layout, const struct pk_raw_header *header, struct pk_input *in,
                        struct pk_error *err);
/* The costly half, which other threads need not wait for before they use the layout to read. */
bool pk_raw_layout_find_names(struct pk_raw_layout *layout, struct pk_name_table *table,
                              struct pk_error *err);
void pk_raw_layout_deinit(struct pk_raw_layout *layout);

/* Equal for all runs of one binary, and seldom for others. */
uint64_t pk_raw_layout_key(const struct pk_raw_header *header);

enum pk_raw_match {
    PK_RAW_SAME,
    PK_RAW_DIFFERENT,
    PK_RAW_UNREADABLE
};

/* A module is compared in two steps, with its counters read between them, so that the file is read once,
 * front to back. The first also gathers each function's address, if the layout has call sites. */
enum pk_raw_match pk_raw_layout_compare_records(const struct pk_raw_layout *layout,
                                                const struct pk_raw_header *header, struct pk_input *in,
                                                uint64_t *addresses, struct pk_error *err);
enum pk_raw_match pk_raw_layout_compare_names(const struct pk_raw_layout *layout,
                                              const struct pk_raw_header *header, struct pk_input *in,
                                              struct pk_error *err);
/* The addresses in the file that the layout came from. */
void pk_raw_layout_own_addresses(const struct pk_raw_layout *layout, uint64_t *addresses);

static inline const uint8_t *pk_raw_layout_record(const struct pk_raw_layout *layout, size_t index) {
    return layout->records + index * layout->header.record->size;
}

static inline enum pk_raw_role pk_raw_layout_role(const struct pk_raw_layout *layout, size_t index) {
    return layout->roles ? layout->roles[index] : PK_RAW_ORIGINAL;
}

/* A temporal profile keeps a 64-bit timestamp before each function's counters. */
static inline uint32_t pk_raw_timestamp_slots(const struct pk_raw_header *header) {
    return header->flags & PK_INSTR_TEMPORAL ? 8 / header->counter_size : 0;
}

static PK_ALWAYS_INLINE struct pk_raw_function pk_raw_layout_function(const struct pk_raw_layout *layout,
                                                                      size_t index) {
    const struct pk_raw_header *h = &layout->header;
    const struct pk_raw_record_format *at = h->record;
    const uint8_t *record = pk_raw_layout_record(layout, index);
    uint64_t counters_offset = pk_raw_pointer_offset(h, record + at->counters, h->counters_delta, index);
    uint32_t n_timestamp_slots = pk_raw_timestamp_slots(h);
    struct pk_raw_function f = {
        .name_hash = pk_load64(record, h->swap),
        .hash = pk_load64(record + 8, h->swap),
        .timestamp = h->counter_size == 8 ? counters_offset / 8 : counters_offset,
        .n_counters = pk_load32(record + at->n_counters, h->swap) - n_timestamp_slots,
        .bitmap_size = at->n_bitmap_bytes ? pk_load32(record + at->n_bitmap_bytes, h->swap) : 0,
    };
    f.first_counter = f.timestamp + n_timestamp_slots;
    if (f.bitmap_size)
        f.first_bitmap_byte = pk_raw_pointer_offset(h, record + at->bitmap, h->bitmap_delta, index);
    if (h->uniform.size)
        f.first_uniform =
            pk_raw_pointer_offset(h, record + at->uniform_counters, h->uniform_delta, index) / 8;
#pragma GCC unroll 3 // which keeps `f` in registers
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        f.n_sites[kind] =
            kind < h->format->n_value_kinds ? pk_load16(record + at->n_sites + 2 * kind, h->swap) : 0;
    return f;
}

#endif
