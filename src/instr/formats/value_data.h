/* A record's value profile, as raw and indexed files both store it:
 *
 *     u32 size of the block, u32 number of kinds
 *     for each kind: u32 kind, u32 number of sites, a byte for each site's number of values, padding to 8,
 *                    then every site's {u64 value, u64 count} */
#ifndef PK_INSTR_FORMATS_VALUE_DATA_H
#define PK_INSTR_FORMATS_VALUE_DATA_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "instr/model/record.h"

enum {
    PK_VALUE_BLOCK_HEADER_BYTES = 8
};

/* The sites of many records, end to end, each record's in the order of the kinds. */
struct pk_flat_sites {
    PK_VEC(uint8_t) sizes;
    PK_VEC(struct pk_instr_value) values;
};

/* A position in them. */
struct pk_site_walk {
    const uint8_t *size;
    struct pk_instr_value *values;
};

static inline struct pk_site_walk pk_site_walk_start(const struct pk_flat_sites *flat) {
    return (struct pk_site_walk){flat->sizes.items, flat->values.items};
}

static inline struct pk_instr_site pk_site_walk_next(struct pk_site_walk *walk) {
    struct pk_instr_site site = {.values = walk->values, .n_values = *walk->size++};
    if (site.n_values) walk->values += site.n_values;
    return site;
}

/* What a block has of each kind. */
struct pk_value_census {
    uint32_t n_sites[PK_VALUE_KINDS], n_values[PK_VALUE_KINDS];
};

/* Takes one block from the cursor, and appends its sites. */
bool pk_value_block_read(struct pk_cursor *c, struct pk_flat_sites *flat, struct pk_value_census *census);
/* Gives the record copies of the next sites. False when memory is out. */
bool pk_record_take_sites(struct pk_instr_record *record, const uint32_t n_sites[PK_VALUE_KINDS],
                          struct pk_site_walk *walk, struct pk_arena *arena);
void pk_flat_sites_deinit(struct pk_flat_sites *flat);

/* No site may have more than PK_MAX_SITE_VALUES. */
uint64_t pk_value_block_size(const struct pk_instr_record *record);
void pk_value_block_write(struct pk_buffer *out, const struct pk_instr_record *record);

#endif
