/* Every function name that a merge has met, by its MD5. */
#ifndef PK_INSTR_MODEL_NAME_TABLE_H
#define PK_INSTR_MODEL_NAME_TABLE_H

#include <stdatomic.h>

#include "base/error.h"
#include "base/map.h"
#include "instr/model/record.h"
#include "os/thread.h"

enum pk_name_verdict {
    PK_NAME_UNJUDGED,
    PK_NAME_KEPT,
    PK_NAME_DROPPED
};

/* Its address, hash and text never change. */
struct pk_name {
    uint64_t hash;
    uint32_t length;
    uint32_t section_mark; /* the number of the latest section of names that is known to hold it */
    /* The next three belong to the profile that owns the table. */
    uint32_t first_record;  /* an index plus one, or 0 if it has no record */
    uint8_t filter_verdict; /* an enum pk_name_verdict */
    bool was_renamed;       /* an input had a function of this name, which now has another */
    char text[];
};

struct pk_name_table {
    struct pk_os_mutex lock;
    struct pk_map by_hash;
    struct pk_arena arena;
    /* The rest is for name_sections.c. */
    struct pk_map chunks; /* by the hash of their bytes */
    size_t chunk_bytes;
    _Atomic(struct pk_known_chunk *) first_queued; /* changed only under the lock */
    struct pk_known_chunk *last_queued;
    struct pk_os_condition chunk_done;
    uint32_t n_sections;
    unsigned n_spare_threads; /* that each pk_name_table_resolve may start */
};

static inline struct pk_str pk_name_text(const struct pk_name *name) {
    return (struct pk_str){name->text, name->length};
}

static inline struct pk_name *pk_name_of_text(struct pk_str text_in_table) {
    return (struct pk_name *)(text_in_table.ptr - offsetof(struct pk_name, text));
}

/* For visiting all names, with slots up to `by_hash.capacity`. NULL for a free one. */
static inline const struct pk_name *pk_name_in_slot(const struct pk_name_table *table, size_t slot) {
    return (const struct pk_name *)(uintptr_t)table->by_hash.slots[slot].value;
}

/* While other threads use the table, these two need its lock held. */
static inline struct pk_name *pk_name_table_find(const struct pk_name_table *table, uint64_t hash) {
    return (struct pk_name *)(uintptr_t)pk_map_get(&table->by_hash, hash);
}
/* `hash` must be the text's. Fails if another name has it. */
struct pk_name *pk_name_table_add(struct pk_name_table *table, struct pk_str text, uint64_t hash,
                                  struct pk_error *err);

/* Adds many. It takes the lock itself, but copies and compares the texts without it, so if
 * another thread adds the same name meanwhile, a copy is wasted. */
bool pk_name_table_add_all(struct pk_name_table *table, const struct pk_str *texts, const uint64_t *hashes,
                           size_t n, struct pk_name **names, struct pk_error *err);

void pk_name_table_deinit(struct pk_name_table *table);

#endif
