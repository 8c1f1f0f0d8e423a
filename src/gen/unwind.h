/* Gives each range and branch of a sample the call stack under which it ran. */
#ifndef PK_GEN_UNWIND_H
#define PK_GEN_UNWIND_H

#include "gen/edges.h"

/* A branch of a sample, and the range from its target to the next branch. */
struct pk_step {
    uint64_t from, to;
    uint32_t branch;   /* its number; PK_NO_ID if it leaves the binary */
    uint32_t range;    /* PK_NO_ID if there is none inside the binary */
    enum pk_flow flow; /* of the instruction at `from` */
};

/* A call stack: the node of the one without its innermost call, and that call. */
struct pk_stack_node {
    uint64_t call;
    uint32_t parent;
    uint32_t context; /* scratch for folding */
};

struct pk_unwound_counts {
    struct pk_edges *edges;
    struct pk_map by_stack,
        by_context; /* counts; the key is the stack or context << 32 | the edge's number */
};

/* Set the first three fields and both `edges`, and zero the rest. */
struct pk_unwinder {
    struct pk_program *program;
    const struct pk_gen_opts *opts;
    struct pk_counts *counts;
    struct pk_unwound_counts ranges, branches;
    PK_VEC(struct pk_stack_node) nodes; /* the first is the empty stack */
    struct pk_map children;             /* from a node and a call to a node */
    PK_VEC(bool) range_is_possible;
    pk_stack scratch;
};

/* `frames` is the sample's call stack, and `steps` its branches, newest first. */
bool pk_unwind(struct pk_unwinder *unwinder, const uint64_t *frames, size_t n_frames,
               const struct pk_step *steps, size_t n_steps, uint64_t count, struct pk_error *err);
/* Adds all that was unwound to `counts`. */
bool pk_unwinder_finish(struct pk_unwinder *unwinder, struct pk_error *err);
void pk_unwinder_deinit(struct pk_unwinder *unwinder);

#endif
