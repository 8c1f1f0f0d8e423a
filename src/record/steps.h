/* An x86-64 instruction, decoded into what the lookahead must do for it. Those that move control or the
 * stack, or that walk over memory, have kinds of their own. Nearly all others run as a stub. */
#ifndef PK_RECORD_STEPS_H
#define PK_RECORD_STEPS_H

#include "program/decode.h"
#include "record/stubs.h"

enum pk_step_kind {
    PK_STEP_UNKNOWN,  /* cannot be followed */
    PK_STEP_EXTERNAL, /* its result comes from outside the program: a system call, the time, chance */
    PK_STEP_NOTHING,
    PK_STEP_STUB,
    PK_STEP_LEA,
    PK_STEP_PUSH,
    PK_STEP_POP,
    PK_STEP_LEAVE,
    PK_STEP_BRANCH,
    PK_STEP_JUMP,
    PK_STEP_CALL,
    PK_STEP_RETURN,
    PK_STEP_MOVS,
    PK_STEP_STOS,
    PK_STEP_GATHER,
    PK_STEP_VZEROUPPER,
};

enum {
    PK_NO_REGISTER = 0xff
};

enum pk_segment_register {
    PK_SEGMENT_FLAT,
    PK_SEGMENT_FS,
    PK_SEGMENT_GS
};

/* The value constant + base + index * scale or, if it has a size, what is in memory there. That covers
 * immediates, registers and relative targets too. */
struct pk_operand {
    uint64_t constant;
    uint8_t base, index, scale, segment, size_bytes;
    bool is_32_bit;
};

struct pk_x86_step {
    struct pk_operand operand;
    pk_stub_fn *stub;
    uint64_t address;
    uint64_t checked_in_sample; /* when its bytes were last seen to be the same */
    uint32_t successors[2];     /* the lookahead's guesses: the steps that last followed it and its branch */
    uint8_t bytes[PK_MAX_INSTRUCTION_BYTES], length;
    uint8_t kind;
    uint8_t destination; /* a register, for LEA, POP and GATHER */
    uint8_t width_bytes; /* of LEA's result, or of an element of MOVS, STOS or GATHER */
    uint8_t condition;   /* of BRANCH, as its opcode has it */
    bool repeats;        /* MOVS and STOS */
    struct {
        uint8_t mask, index, index_bytes, n_elements;
    } gather;
};

/* Decodes the start of `size` bytes of code. The stubs must not be full. */
struct pk_x86_step pk_x86_step_decode(const struct pk_decoder *decoder, struct pk_stubs *stubs,
                                      const uint8_t *code, size_t size, uint64_t address);

#endif
