/* The executable or shared library that this copy of the runtime is linked into. */
#ifndef PK_RT_CORE_MODULE_H
#define PK_RT_CORE_MODULE_H

#include "basics.h"
#include "instr/formats/raw_format.h"

#pragma GCC visibility push(hidden)

/* Flags in the version word. */
#define PK_RT_IR_LEVEL (UINT64_C(1) << 56)
#define PK_RT_BYTE_COUNTERS (UINT64_C(1) << 60)
#define PK_RT_TEMPORAL (UINT64_C(1) << 63)

#define PK_RT_MAGIC (sizeof(void *) == 8 ? PK_RAW_MAGIC_64 : PK_RAW_MAGIC_32)

enum {
    PK_RT_CALL_TARGET,
    PK_RT_MEMOP_SIZE,
    PK_RT_VTABLE
};

struct pk_rt_span {
    uint8_t *start;
    size_t size;
};

struct pk_rt_vtable {
    uint64_t name_hash;
    uintptr_t start;
    uint32_t size;
} __attribute__((aligned(8)));

struct pk_rt_module {
    const struct pk_raw_format *format;
    const struct pk_raw_record_format *record;
    uint64_t version_word;
    size_t n_records;
    struct pk_rt_span records, counters, bitmap, names, vtables, vtable_names, value_nodes, value_lists;
    struct pk_rt_span image, code, build_id; /* all loaded segments; the executable one */
};

extern struct pk_rt_module pk_rt_module;

/* Whether the address of an optional symbol is that of a real one. */
bool pk_rt_is_linked(const void *symbol);

/* The description of a note in a PT_NOTE segment, or an empty span. Hosted only. */
struct pk_rt_span pk_rt_find_note(struct pk_rt_span notes, uint64_t alignment, const char *name,
                                  uint32_t type);

/* Finds the sections and their layout, from a sample of the records. False if no layout fits; one is set even
 * then. `is_llvm_18` is asked if the records fit both LLVM 18 and later releases. */
bool pk_rt_module_start(bool (*is_llvm_18)(void));
/* Whether a record's counters and bitmap lie in their sections, as they do if its layout is the module's. */
bool pk_rt_record_is_sound(const uint8_t *record);

/* Offsets of a record's counters and bitmap bytes in their sections. */
size_t pk_rt_record_counters_at(const uint8_t *record);
size_t pk_rt_record_bitmap_at(const uint8_t *record);
/* Value sites of all kinds. */
uint32_t pk_rt_record_all_sites(const uint8_t *record);

struct pk_rt_totals {
    bool is_sound;      /* every record is; if not, the other fields mean nothing */
    bool has_functions; /* some record holds its function's address */
    size_t n_sites;     /* 0 in most coverage builds, which spares them many passes over the records */
    size_t counters_size, bitmap_size; /* without the padding that ends their sections */
};

const struct pk_rt_totals *pk_rt_module_totals(void);

static inline const struct pk_raw_record_format *pk_rt_record_format(const struct pk_raw_format *format) {
    return sizeof(void *) == 8 ? &format->record64 : &format->record32;
}

static inline size_t pk_rt_counter_size(void) {
    return pk_rt_module.version_word & PK_RT_BYTE_COUNTERS ? 1 : 8;
}

static inline const uint8_t *pk_rt_record(size_t index) {
    return pk_rt_module.records.start + index * pk_rt_module.record->size;
}

static inline uintptr_t pk_rt_load_pointer(const uint8_t *at) {
    uintptr_t pointer;
    memcpy(&pointer, at, sizeof pointer);
    return pointer;
}

static inline uint32_t pk_rt_record_counters(const uint8_t *record) {
    return pk_rt_load32(record + pk_rt_module.record->n_counters);
}

static inline uint32_t pk_rt_record_bitmap_bytes(const uint8_t *record) {
    uint8_t field = pk_rt_module.record->n_bitmap_bytes;
    return field ? pk_rt_load32(record + field) : 0;
}

static inline uintptr_t pk_rt_record_function(const uint8_t *record) {
    return pk_rt_load_pointer(record + pk_rt_module.record->function);
}

static inline uint32_t pk_rt_record_sites(const uint8_t *record, unsigned kind) {
    uint16_t n_sites;
    memcpy(&n_sites, record + pk_rt_module.record->n_sites + sizeof n_sites * kind, sizeof n_sites);
    return n_sites;
}

#pragma GCC visibility pop
#endif
