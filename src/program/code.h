/* Where a binary's instructions start, how long they are and what kind. The code between one symbol and the
 * next is decoded when an address in it is first asked about, so a huge binary costs only what was sampled.
 * The .plt counts as outside: no compiler sees it. */
#ifndef PK_PROGRAM_CODE_H
#define PK_PROGRAM_CODE_H

#include "base/sort.h"
#include "base/vec.h"
#include "object/object.h"
#include "program/decode.h"

/* Stands for every address that is not an instruction of the binary. Unsymbolized profiles spell it so. */
#define PK_OUTSIDE_CODE ((uint64_t)1)

/* A mark is one of these or, at the first byte of an instruction, (flow + 1) << 4 | length. */
enum {
    PK_MARK_UNDECODED,
    PK_MARK_NO_CODE,
    PK_MARK_INTERIOR,
    PK_MARK_FIRST_INSTRUCTION = 0x10,
};

struct pk_code_section {
    const char *name;
    uint64_t start, size;
    const uint8_t *bytes;
    uint8_t *marks; /* one for each byte */
};

/* A zeroed struct can be released. */
struct pk_code {
    struct pk_decoder *decoder;
    bool is_x86;
    PK_VEC(struct pk_code_section) sections; /* largest first */
    uint64_t base;                  /* an instruction's distance from it is above 1 and fits 32 bits */
    PK_VEC(struct pk_keyed) starts; /* where decoding starts afresh; the values are the caller's */
};

/* Fill `starts` first, in any order. Code before a section's first start is not decoded. */
bool pk_code_open(struct pk_code *code, struct pk_object *object, struct pk_error *err);
void pk_code_deinit(struct pk_code *code);

void pk_code_decode_around(const struct pk_code *code, const struct pk_code_section *section,
                           uint64_t address);

static inline const struct pk_code_section *pk_code_section_at(const struct pk_code *code, uint64_t address) {
    for (size_t i = 0; i < code->sections.count; i++)
        if (address - code->sections.items[i].start < code->sections.items[i].size)
            return &code->sections.items[i];
    return NULL;
}

/* A branch may skip x86's lock prefix, so it is an instruction of its own, as it is for LLVM. */
static inline bool pk_code_is_lone_prefix(const struct pk_code *code, const uint8_t *bytes) {
    return code->is_x86 && bytes[0] == 0xf0;
}

/* Never PK_MARK_UNDECODED. */
static inline uint8_t pk_code_mark(const struct pk_code *code, uint64_t address) {
    const struct pk_code_section *section = pk_code_section_at(code, address);
    if (!section) return PK_MARK_NO_CODE;
    const uint8_t *mark = &section->marks[address - section->start];
    if (*mark == PK_MARK_UNDECODED) pk_code_decode_around(code, section, address);
    return *mark;
}

static inline enum pk_flow pk_mark_flow(uint8_t mark) {
    return mark < PK_MARK_FIRST_INSTRUCTION ? PK_FLOW_INVALID : (enum pk_flow)((mark >> 4) - 1);
}

/* PK_FLOW_INVALID where no instruction starts. */
static inline enum pk_flow pk_code_flow(const struct pk_code *code, uint64_t address) {
    return pk_mark_flow(pk_code_mark(code, address));
}

static inline bool pk_code_is_instruction(const struct pk_code *code, uint64_t address) {
    return pk_code_mark(code, address) >= PK_MARK_FIRST_INSTRUCTION;
}

/* An instruction must start at the address. */
static inline unsigned pk_code_length(const struct pk_code *code, uint64_t address) {
    return pk_code_mark(code, address) & 15;
}

/* Tells an instruction, or PK_OUTSIDE_CODE, from all others in 32 bits. */
static inline uint32_t pk_short_address(const struct pk_code *code, uint64_t address) {
    return (uint32_t)(address == PK_OUTSIDE_CODE ? address : address - code->base);
}

/* The first instruction in [from, end), or `end`. */
uint64_t pk_code_seek(const struct pk_code *code, uint64_t from, uint64_t end);

#define PK_FOR_EACH_INSTRUCTION(address, code, from, end)                                                    \
    for (uint64_t address = pk_code_seek(code, from, end); address < (end);                                  \
         address = pk_code_seek(code, address + 1, end))

/* The instruction that ends at the address, or PK_OUTSIDE_CODE. */
uint64_t pk_code_previous(const struct pk_code *code, uint64_t address);
/* The call that returns to the address, or PK_OUTSIDE_CODE. */
uint64_t pk_code_call_before(const struct pk_code *code, uint64_t address);
/* Whether control can get from one instruction to another without taking a branch. */
bool pk_code_falls_through(const struct pk_code *code, uint64_t from, uint64_t to);

#endif
