/* Merging the values of a site.
 *
 * A site keeps its 255 most frequent values. Ties stand in file order if the site was read once, and by
 * rising value once it has been merged, as in llvm-profdata. A site can hold the value 0 several times, once
 * for each target that has no name; those pair off in order. */
#ifndef PK_INSTR_MERGING_SITES_H
#define PK_INSTR_MERGING_SITES_H

#include "base/sort.h"
#include "instr/model/record.h"

/* Zero it and set the arena, where the sites' values go. A failure, for lack of memory, sticks. */
struct pk_site_merger {
    struct pk_arena *arena;
    PK_VEC(struct pk_keyed) incoming, merged, ranked; /* value and count; `ranked` has ~count and value */
    bool failed;
};

/* These return whether a count saturated. */
bool pk_site_fill(struct pk_site_merger *m, struct pk_instr_site *empty, struct pk_instr_site from,
                  uint64_t weight);
bool pk_site_add(struct pk_site_merger *m, struct pk_instr_site *site, struct pk_instr_site from,
                 uint64_t weight);

/* Puts the values in their final order, and returns whether one of them occurs twice. */
bool pk_site_finish(struct pk_site_merger *m, struct pk_instr_site *site, bool was_merged);
void pk_site_merger_deinit(struct pk_site_merger *m);

#endif
