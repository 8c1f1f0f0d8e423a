/* One function's counts, and the other things that a profile holds. Readers fill these; so does a merge. */
#ifndef PK_INSTR_MODEL_RECORD_H
#define PK_INSTR_MODEL_RECORD_H

#include "base/arena.h"
#include "base/name_chunks.h"
#include "base/vec.h"
#include "profkit/instr.h"

/* The rest of the version word, beside the public flags. */
#define PK_INSTR_NEEDS_DEBUG_INFO (UINT64_C(1) << 59)
#define PK_INSTR_MEMPROF (UINT64_C(1) << 62)
#define PK_INSTR_KNOWN_FLAGS (~UINT64_C(0) << 55)
/* Flags that decide what each counter means. Profiles that differ in them cannot be added. */
#define PK_INSTR_PLACEMENT_FLAGS (PK_INSTR_IR | PK_INSTR_ENTRY_FIRST | PK_INSTR_LOOP_ENTRIES)

enum {
    PK_MAX_SITE_VALUES = 255, // the binary formats count them in a byte
};

struct pk_instr_site {
    struct pk_instr_value *values;
    uint32_t n_values;
    uint16_t capacity; /* only a merge uses these two */
    bool by_value;     /* the values are distinct, and in rising order */
};

/* What most records lack. */
struct pk_instr_extras {
    struct pk_instr_site *sites[PK_VALUE_KINDS];
    uint32_t n_sites[PK_VALUE_KINDS];
    uint32_t bitmap_size;
    uint8_t *bitmap;
    uint64_t *uniform; /* GPU code: how much of each count had all lanes active; or NULL */
    bool sites_merged[PK_VALUE_KINDS];
};

struct pk_instr_record {
    struct pk_str name;
    uint64_t name_hash, hash;
    uint64_t *counters;
    struct pk_instr_extras *extras; /* or NULL */
    uint32_t n_counters;
    /* The rest has meaning only in a pk_instr_profile. */
    uint32_t next;       /* the index, plus one, of the record with the same name and the next higher hash */
    uint32_t last_input; /* the latest input that added to it */
    bool follows;        /* it is another record's `next` */
    bool overflowed;
    uint8_t worst_misfit; /* the worst enum pk_fit that a merge has warned of */
};

/* The order in which one run first called its functions. */
struct pk_instr_trace {
    uint64_t weight;
    uint64_t *name_hashes;
    size_t length;
};

typedef PK_VEC(struct pk_instr_record) pk_instr_records;

struct pk_instr_traces {
    PK_VEC(struct pk_instr_trace) kept;
    uint64_t n_seen; /* `kept` is a sample of this many */
};

static inline uint32_t pk_record_bitmap_size(const struct pk_instr_record *record) {
    return record->extras ? record->extras->bitmap_size : 0;
}

static inline uint32_t pk_record_site_count(const struct pk_instr_record *record, unsigned kind) {
    return record->extras ? record->extras->n_sites[kind] : 0;
}

static inline bool pk_record_is_pseudo(const struct pk_instr_record *record) {
    return record->counters[0] > PK_INSTR_MAX_COUNT;
}

static inline bool pk_record_is_context_sensitive(const struct pk_instr_record *record) {
    return (record->hash & PK_INSTR_CS_HASH_BIT) != 0;
}

/* The record's extras, made if need be. NULL when memory is out. */
static inline struct pk_instr_extras *pk_record_extras(struct pk_instr_record *record,
                                                       struct pk_arena *arena) {
    if (!record->extras) record->extras = pk_arena_array(arena, struct pk_instr_extras, 1);
    return record->extras;
}

/* These give the record a zeroed bitmap, or empty sites. NULL when memory is out. */
static inline uint8_t *pk_record_add_bitmap(struct pk_instr_record *record, uint32_t size,
                                            struct pk_arena *arena) {
    if (!pk_record_extras(record, arena)) return NULL;
    record->extras->bitmap_size = size;
    return record->extras->bitmap = pk_arena_array(arena, uint8_t, size);
}

static inline struct pk_instr_site *pk_record_add_sites(struct pk_instr_record *record, unsigned kind,
                                                        uint32_t n, struct pk_arena *arena) {
    if (!pk_record_extras(record, arena)) return NULL;
    record->extras->n_sites[kind] = n;
    return record->extras->sites[kind] = pk_arena_array(arena, struct pk_instr_site, n);
}

/* The same for every kind of value. False when memory is out. */
static inline bool pk_record_add_empty_sites(struct pk_instr_record *record,
                                             const uint32_t n_sites[PK_VALUE_KINDS], struct pk_arena *arena) {
    for (unsigned kind = 0; kind < PK_VALUE_KINDS; kind++)
        if (n_sites[kind] && !pk_record_add_sites(record, kind, n_sites[kind], arena)) return false;
    return true;
}

#endif
