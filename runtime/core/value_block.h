/* One function's value data, as a profile holds it:
 *
 *     u32 total size, u32 number of kinds
 *     for each kind:  u32 kind, u32 number of sites, a u8 number of entries for each site, padding to 8,
 *                     then every site's entries, each {u64 value, u64 count}
 *
 * Readers skip whatever lies between the last entry and the total size. Here sites are numbered as the
 * compiler numbers them: straight through all kinds. */
#ifndef PK_RT_CORE_VALUE_BLOCK_H
#define PK_RT_CORE_VALUE_BLOCK_H

#include "module.h"

#pragma GCC visibility push(hidden)

enum {
    PK_RT_ENTRY_SIZE = 16,
    PK_RT_MAX_SITE_ENTRIES = 255
};

/* The size of a record's block when it has no entries. */
size_t pk_rt_block_empty_size(const uint8_t *record);
/* The same for all records together. */
uint64_t pk_rt_all_empty_blocks_size(void);
unsigned pk_rt_site_kind(const uint8_t *record, uint32_t site);

struct pk_rt_block_writer {
    const uint8_t *record;
    uint8_t *block, *next;
    uint8_t *n_entries;  /* of the current site */
    unsigned next_kind;  /* the first kind whose header is not yet written */
    uint32_t sites_left; /* in the current kind, after the current site */
};

/* Call next_site before each site's entries. Sites that are never reached are left empty. */
struct pk_rt_block_writer pk_rt_block_begin(uint8_t *block, const uint8_t *record);
void pk_rt_block_next_site(struct pk_rt_block_writer *writer);
/* Returns where the count went. */
uint8_t *pk_rt_block_add(struct pk_rt_block_writer *writer, uint64_t value, uint64_t count);
/* Returns the size used. The total size field is left for the caller. */
size_t pk_rt_block_end(struct pk_rt_block_writer *writer);

typedef void pk_rt_entry_visitor(void *context, unsigned kind, uint32_t site, uint64_t value, uint64_t count);

/* Visits each entry; `visit` may be NULL. False if the block does not fit `record` or `size`. */
bool pk_rt_block_read(const uint8_t *block, size_t size, const uint8_t *record, pk_rt_entry_visitor *visit,
                      void *context);

#pragma GCC visibility pop
#endif
