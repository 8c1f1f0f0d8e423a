/* Lets the recorder's own processor compute what one of the program's instructions would.
 *
 * An emulator would have to know the result and flags of a thousand instructions. Instead each instruction is
 * copied into a stub, a tiny function that loads the registers it names from a `pk_cpu`, runs it, and stores
 * them back. Its memory operand is redirected to a buffer, so it can touch nothing else. */
#ifndef PK_RECORD_STUBS_H
#define PK_RECORD_STUBS_H

#include <setjmp.h>
#include <sys/user.h>

#include "base/error.h"

/* General registers, as instructions number them. */
enum {
    PK_RAX,
    PK_RCX,
    PK_RDX,
    PK_RBX,
    PK_RSP,
    PK_RBP,
    PK_RSI,
    PK_RDI,
    PK_N_GENERAL = 16
};

enum {
    PK_MAX_INSTRUCTION_BYTES = 15,
    PK_MAX_OPERAND_BYTES = 64,
    PK_MAX_STUB_BYTES = 512
};

struct pk_cpu {
    _Alignas(64) uint8_t operand[PK_MAX_OPERAND_BYTES];
    uint8_t vectors[32][64];
    uint64_t masks[8];
    uint64_t general[PK_N_GENERAL], flags, fs_base, gs_base;
    uint64_t host_rsp; /* while a stub has the program's */
    uint8_t x87[108];  /* as FNSAVE writes it */
};

/* What a stub is made of. */
struct pk_stub_plan {
    uint8_t bytes[2 * PK_MAX_INSTRUCTION_BYTES];
    uint8_t size;
    uint8_t displacement_at; /* where the instruction's 32-bit distance to its operand goes; 0 for none */
    uint16_t general;        /* sets of registers, one bit each */
    uint32_t vectors;
    uint8_t masks;
    bool uses_flags, uses_x87;
    bool is_vex; /* or EVEX: it clears the upper part of a vector that it writes */
};

typedef void pk_stub_fn(void);

struct pk_stubs {
    struct pk_cpu *cpu; /* within reach of the code's 32-bit distances */
    /* A stub that faults, say by dividing by zero, jumps here. Set it with sigsetjmp(..., 0). */
    sigjmp_buf *on_fault;
    uint8_t *code, *next, *end;
    struct pk_stub_memory *memory;
    /* Where XSAVE puts the parts of vector registers that the processor has; otherwise 0. */
    uint32_t ymm_offset, masks_offset, zmm_offset, high_zmm_offset;
    uint32_t host_mxcsr;
};

/* Handles SIGSEGV, SIGILL and SIGFPE until it is closed. One in a process at a time. */
bool pk_stubs_open(struct pk_stubs *stubs, struct pk_error *err);
void pk_stubs_close(struct pk_stubs *stubs);

static inline bool pk_stubs_are_full(const struct pk_stubs *stubs) {
    return stubs->end - stubs->next < PK_MAX_STUB_BYTES;
}

/* They must not be full. */
pk_stub_fn *pk_stubs_add(struct pk_stubs *stubs, const struct pk_stub_plan *plan);
void pk_stubs_clear(struct pk_stubs *stubs);

/* Copies the registers of a thread that is stopped by ptrace, and takes on its rounding mode until
 * `leave`. */
bool pk_stubs_enter(struct pk_stubs *stubs, int tid, const struct user_regs_struct *registers);
void pk_stubs_leave(const struct pk_stubs *stubs);

#endif
