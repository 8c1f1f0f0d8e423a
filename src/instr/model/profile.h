/* The model: a profile with one record for each name and hash, and each site's values by falling count. */
#ifndef PK_INSTR_MODEL_PROFILE_H
#define PK_INSTR_MODEL_PROFILE_H

#include "base/intern.h"
#include "instr/model/name_table.h"
#include "instr/model/origin.h"

struct pk_instr_profile {
    uint64_t flags;
    pk_instr_records records;
    struct pk_name_table names; /* leads to each name's first record */
    struct pk_interner binary_ids, vtable_names;
    struct pk_map vtables_by_hash; /* a vtable name's number, plus one */
    struct pk_instr_traces traces; /* each one's hashes are from malloc */
    struct pk_origin origin;
    struct pk_arena arena;
};

/* pk_instr_find_next, for the loops of this folder. */
static inline const struct pk_instr_record *pk_record_next(const pk_instr_profile *profile,
                                                           const struct pk_instr_record *record) {
    return record->next ? &profile->records.items[record->next - 1] : NULL;
}

/* An empty profile, or NULL. */
pk_instr_profile *pk_instr_profile_new(void);
/* Copies the name, unless the profile has it. False when memory is out. */
bool pk_instr_add_vtable_name(pk_instr_profile *profile, struct pk_str name);

#endif
