/* Numbers and counts the distinct steps of a recording's samples.
 *
 * Between the target of one taken branch and the source of the next, the program ran straight on: that is a
 * range. A branch and the range after it are a step. */
#ifndef PK_GEN_STEPS_H
#define PK_GEN_STEPS_H

#include "gen/edges.h"
#include "gen/perf/request.h"

/* The `next_source` of a sample's newest step. */
#define PK_NO_NEXT_SOURCE (PK_PERF_OUTSIDE - 1)

struct pk_step {
    uint64_t from, to, next_source; /* as recorded, so they need not be instructions */
    uint64_t count;
    uint32_t branch;   /* its number; PK_NO_ID if it leaves the binary */
    uint32_t range;    /* PK_NO_ID if there is none inside the binary */
    bool touches_code; /* `from` or `to` is an instruction; otherwise the branch is passed over */
};

/* Zeroed but for `code`, it is ready. */
struct pk_steps {
    const struct pk_code *code;
    PK_VEC(struct pk_step) list;
    PK_VEC(uint32_t) of_sample; /* the numbers of the last one's steps that touch the code, newest first */
    struct pk_map numbers;      /* from a hash to a place in the list, plus one */
    uint32_t *guesses;          /* places in the list; see steps.c */

    /* These get their counts from pk_steps_finish. */
    struct pk_edges ranges, branches;
    uint64_t n_inner, n_misplaced; /* branches within the code, and those of them that cannot be branches */
};

/* False when memory is out. */
bool pk_steps_count(struct pk_steps *steps, const struct pk_perf_sample *sample);
void pk_steps_finish(struct pk_steps *steps);
void pk_steps_deinit(struct pk_steps *steps);

/* The instruction at one of a step's addresses, or PK_OUTSIDE_CODE. */
static inline uint64_t pk_step_instruction(const struct pk_code *code, uint64_t address) {
    return pk_code_is_instruction(code, address) ? address : PK_OUTSIDE_CODE;
}

#endif
