/* Gives each range and branch of a sample the call stack under which it ran. */
#ifndef PK_GEN_UNWIND_H
#define PK_GEN_UNWIND_H

#include "gen/steps.h"

/* A call stack: the node of the one without its innermost call, and that call. */
struct pk_stack_node {
    uint64_t call;
    uint32_t parent;
    uint32_t context; /* scratch for folding */
};

/* Counts whose keys are a context << 32 | the number of an edge. The map is larger than the
 * cache, so each count waits for a few others while its slot is fetched. */
struct pk_unwound_counts {
    struct pk_map sums;
    struct pk_map_slot waiting[16];
    size_t n_added;
};

/* Set the first four fields, and zero the rest. */
struct pk_unwinder {
    struct pk_program *program;
    const struct pk_gen_opts *opts;
    struct pk_counts *counts;
    struct pk_steps *steps;
    struct pk_map steps_by_stack; /* counts, whose keys are a stack << 32 | the number of a step */
    struct pk_unwound_counts ranges_by_context, branches_by_context;
    PK_VEC(struct pk_stack_node) nodes;
    struct pk_map children;                /* from a node and a call to a node */
    PK_VEC(struct pk_step_effect) effects; /* by step */
    pk_stack scratch;
};

/* Takes the sample whose steps were counted last. */
bool pk_unwind(struct pk_unwinder *unwinder, const struct pk_perf_sample *sample, struct pk_error *err);
/* Adds all that was unwound to `counts`. */
bool pk_unwinder_finish(struct pk_unwinder *unwinder, struct pk_error *err);
void pk_unwinder_deinit(struct pk_unwinder *unwinder);

#endif
