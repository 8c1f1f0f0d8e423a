/* Instructions as matching sees them: tokens that outlast a change of registers and addresses, and on x86-64
 * the little arithmetic that it takes to follow a counter. */
#ifndef PK_MATCH_OPERATIONS_H
#define PK_MATCH_OPERATIONS_H

#include "match/features.h"
#include "program/program.h"

/* Where a value is: one of these, a register, or a slot of the stack. */
enum {
    PK_NOWHERE,
    PK_GLOBAL, /* the memory at `global` */
    PK_ELSEWHERE,
    PK_SECOND_ARGUMENT,
    PK_THIRD_ARGUMENT,
    PK_OTHER_PLACES
};

struct pk_operation {
    uint64_t address;
    struct pk_instruction instruction;
    uint64_t opcode, operands; /* tokens; 0 for what only shuffles registers or jumps */
    uint64_t global;           /* the fixed address that it reads, writes or takes; or 0 */
    uint8_t global_size;       /* in bytes; 0 if it only takes the address */
    bool is_sum;               /* `to` gets the two of `from`, which may be nowhere, plus `constant` */
    uint32_t to, from[2];
    int64_t constant;
};

/* Opens a program whose functions are its symbols. */
struct pk_program *pk_match_open_program(const char *path, const char *architecture, struct pk_error *err);

/* Decodes the instruction at an address in the program's code. Elsewhere its flow is PK_FLOW_INVALID. */
struct pk_operation pk_operation_at(const struct pk_program *program, uint64_t address);

/* The token of any callee that is reached through a pointer. */
#define PK_INDIRECT_CALLEE UINT64_C(1)

/* The pk_name_stem of the function that it calls or jumps to, PK_INDIRECT_CALLEE, or 0. */
uint64_t pk_operation_callee(const struct pk_program *program, const struct pk_operation *operation);
/* Adds its tokens and its callee, and returns a hash of them, or 0 if it has none. */
uint64_t pk_features_add_operation(struct pk_features *features, const struct pk_program *program,
                                   const struct pk_operation *operation);

#endif
