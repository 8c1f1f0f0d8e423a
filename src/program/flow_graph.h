/* The control-flow graph of one function, from its instructions alone.
 *
 * Jump tables and exception tables are not read. Instead every indirect jump goes to one extra block, which
 * leads to the code that nothing else reaches, and less readily to any other. */
#ifndef PK_PROGRAM_FLOW_GRAPH_H
#define PK_PROGRAM_FLOW_GRAPH_H

#include "program/program.h"

/* The blocks that hold no code. */
enum {
    PK_BLOCK_OUTSIDE,
    PK_BLOCK_SWITCH,
    PK_FIRST_BLOCK
};

struct pk_block {
    uint64_t first, last; /* its instructions' addresses */
    uint64_t n_instructions;
    uint64_t count; /* the estimator's */
    bool has_call, has_predecessor;
};

enum pk_arrow_kind {
    PK_ARROW_FALLS,    /* on to the next instruction, or any other way that is no direct branch */
    PK_ARROW_TAKEN,    /* a direct branch or jump */
    PK_ARROW_ENTRY,    /* from the function's callers */
    PK_ARROW_POSSIBLE, /* a case that code also falls into, a landing pad, or a call that does not return */
};

struct pk_arrow {
    uint32_t from, to;
    enum pk_arrow_kind kind;
    uint64_t count; /* the estimator's */
};

/* A zeroed struct is empty. */
struct pk_graph {
    PK_VEC(struct pk_block) blocks; /* by address */
    PK_VEC(struct pk_arrow) arrows;
    struct pk_map block_by_first;
};

/* Replaces the graph. Each value of `parts` is the position of one of the function's, in rising order. False
 * when memory is out. */
bool pk_graph_build(struct pk_graph *graph, const struct pk_program *program, const struct pk_keyed *parts,
                    size_t n_parts);
void pk_graph_deinit(struct pk_graph *graph);

/* An instruction must start at the address. */
struct pk_instruction pk_instruction_at(const struct pk_code *code, uint64_t address);

#endif
