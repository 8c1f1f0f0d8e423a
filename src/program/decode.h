/* What an instruction does to the flow of control: its length, its kind and its direct target.
 * x86 goes through Zydis, which is loaded when a decoder for it is opened. */
#ifndef PK_PROGRAM_DECODE_H
#define PK_PROGRAM_DECODE_H

#include "object/object.h"

enum pk_flow {
    PK_FLOW_NEXT,   /* falls through; system calls too */
    PK_FLOW_BRANCH, /* conditional, to a direct target */
    PK_FLOW_JUMP,
    PK_FLOW_INDIRECT_JUMP,
    PK_FLOW_CALL,
    PK_FLOW_INDIRECT_CALL,
    PK_FLOW_RETURN,
    PK_FLOW_TRAP,    /* never falls through: ud2, int3, hlt, brk, udf */
    PK_FLOW_INVALID, /* no instruction; the length says how far to skip */
};

struct pk_instruction {
    uint64_t target; /* of a BRANCH, JUMP or CALL; otherwise 0 */
    uint8_t length;  /* in bytes, at least 1 */
    enum pk_flow flow;
    bool is_nop;
};

static inline bool pk_flow_is_call(enum pk_flow flow) {
    return flow == PK_FLOW_CALL || flow == PK_FLOW_INDIRECT_CALL;
}

/* Whether a branch record may have such an instruction as its source. */
static inline bool pk_flow_is_transfer(enum pk_flow flow) {
    return flow >= PK_FLOW_BRANCH && flow <= PK_FLOW_RETURN;
}

/* Any number of threads may use one at once. */
struct pk_decoder;

/* NULL on failure. */
struct pk_decoder *pk_decoder_open(enum pk_architecture architecture, struct pk_error *err);
void pk_decoder_close(struct pk_decoder *decoder);

/* The instruction at the start of `size` bytes of code, of which there is at least one. */
struct pk_instruction pk_decode(const struct pk_decoder *decoder, const uint8_t *code, size_t size,
                                uint64_t address);

struct pk_assembly {
    char text[160];
};
/* The same instruction for people. On AArch64 only transfers of control have names; the rest are numbers. */
struct pk_assembly pk_disassemble(const struct pk_decoder *decoder, const uint8_t *code, size_t size,
                                  uint64_t address);

#endif
