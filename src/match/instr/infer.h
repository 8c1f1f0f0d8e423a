/* The counts of a function whose control flow has changed. */
#ifndef PK_MATCH_INSTR_INFER_H
#define PK_MATCH_INSTR_INFER_H

#include "instr/rewrite.h"
#include "match/instr/counted.h"

struct pk_inference {
    const struct pk_counted_build *old_build, *new_build;
    const struct pk_counted *old, *new; /* both have hosts */
    const uint64_t *old_counters;

    /* The results. The change gets its counters and sites only if it is sure enough. */
    struct pk_instr_change *change;
    uint64_t placed_weight; /* of the old counters whose code was found again */
};

/* What the change points to is put in `arena`. */
bool pk_infer_counts(struct pk_inference *inference, struct pk_arena *arena, struct pk_error *err);

#endif
