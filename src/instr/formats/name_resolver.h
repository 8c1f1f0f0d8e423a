/* Moves the names of a file's records into a merge's name table, as the file is read.
 *
 * That checks each stored hash, and lets an indexed file stream through a small window. Profiles of one
 * program list the same names in the same order, so the name at this place in the previous file is tried
 * first, which takes neither the table's lock nor any hashing. */
#ifndef PK_INSTR_FORMATS_NAME_RESOLVER_H
#define PK_INSTR_FORMATS_NAME_RESOLVER_H

#include "base/buffer.h"
#include "base/str.h"
#include "instr/model/name_table.h"

enum {
    PK_RESOLVER_BATCH = 256
};

/* One thread's. Zero it and set the table. */
struct pk_name_resolver {
    struct pk_name_table *table;
    PK_VEC(struct pk_name *) previous; /* by record */
    /* Records that wait for their names, which are copied end to end. */
    size_t pending[PK_RESOLVER_BATCH], n_pending;
    struct pk_buffer pending_text;
};

bool pk_name_resolver_defer(struct pk_name_resolver *resolver, pk_instr_records *records,
                            struct pk_error *err);

/* Takes the name of the last record, which need not outlive the call. */
static inline bool pk_name_resolver_add(struct pk_name_resolver *resolver, pk_instr_records *records,
                                        struct pk_error *err) {
    size_t index = records->count - 1;
    struct pk_instr_record *record = &records->items[index];
    const struct pk_name *guess = index < resolver->previous.count ? resolver->previous.items[index] : NULL;
    if (!guess || guess->hash != record->name_hash || !pk_str_equal(pk_name_text(guess), record->name))
        return pk_name_resolver_defer(resolver, records, err);
    record->name.ptr = guess->text;
    // The names were stored in the order in which they come again.
    for (size_t ahead = 2048; ahead < 2048 + 256; ahead += 64) PK_PREFETCH_AHEAD(guess, ahead);
    PK_PREFETCH_AHEAD(record, 1024);
    PK_PREFETCH_AHEAD(record->counters, 512);
    return true;
}

/* After this, pk_name_of_text gives the table's entry for each record's name. */
bool pk_name_resolver_flush(struct pk_name_resolver *resolver, pk_instr_records *records,
                            struct pk_error *err);

void pk_name_resolver_deinit(struct pk_name_resolver *resolver);

#endif
