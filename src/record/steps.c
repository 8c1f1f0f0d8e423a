#include "record/steps.h"

#include "base/num.h"
#include "program/decode_zydis.h"

struct decoding {
    const struct pk_zydis *zydis;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t next_address;
};

static bool is_between(ZydisRegister reg, ZydisRegister first, ZydisRegister last) {
    return reg >= first && reg <= last;
}

static ZydisRegister whole_register(const struct decoding *d, ZydisRegister reg) {
    return d->zydis->largest_enclosing_register(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

static uint8_t general_number(const struct decoding *d, ZydisRegister reg) {
    ZydisRegister whole = whole_register(d, reg);
    return is_between(whole, ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15) ? whole - ZYDIS_REGISTER_RAX
                                                                     : PK_NO_REGISTER;
}

static uint8_t vector_number(const struct decoding *d, ZydisRegister reg) {
    ZydisRegister whole = whole_register(d, reg);
    return is_between(whole, ZYDIS_REGISTER_ZMM0, ZYDIS_REGISTER_ZMM31) ? whole - ZYDIS_REGISTER_ZMM0
                                                                        : PK_NO_REGISTER;
}

static struct pk_operand convert_operand(const struct decoding *d, const ZydisDecodedOperand *from) {
    struct pk_operand to = {.base = PK_NO_REGISTER, .index = PK_NO_REGISTER};
    if (from->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        to.base = general_number(d, from->reg.value);
    } else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        to.constant = from->imm.value.u + (from->imm.is_relative ? d->next_address : 0);
    } else {
        bool is_relative = from->mem.base == ZYDIS_REGISTER_RIP || from->mem.base == ZYDIS_REGISTER_EIP;
        to.constant = (uint64_t)from->mem.disp.value + (is_relative ? d->next_address : 0);
        to.base = general_number(d, from->mem.base);
        to.index = general_number(d, from->mem.index);
        to.scale = from->mem.scale;
        to.is_32_bit = d->instruction.address_width == 32;
        if (from->mem.type == ZYDIS_MEMOP_TYPE_AGEN) return to;
        to.size_bytes = (uint8_t)(from->size / 8);
        if (from->mem.segment == ZYDIS_REGISTER_FS) to.segment = PK_SEGMENT_FS;
        if (from->mem.segment == ZYDIS_REGISTER_GS) to.segment = PK_SEGMENT_GS;
    }
    return to;
}

/* Only these run as stubs: an extension that is not listed may act on more than its operands. */
static bool only_computes(const ZydisDecodedInstruction *instruction) {
    static const ZydisISAExt extensions[] = {
        ZYDIS_ISA_EXT_BASE,       ZYDIS_ISA_EXT_LONGMODE, ZYDIS_ISA_EXT_SSE,       ZYDIS_ISA_EXT_SSE2,
        ZYDIS_ISA_EXT_SSE3,       ZYDIS_ISA_EXT_SSSE3,    ZYDIS_ISA_EXT_SSE4,      ZYDIS_ISA_EXT_SSE4A,
        ZYDIS_ISA_EXT_AVX,        ZYDIS_ISA_EXT_AVX2,     ZYDIS_ISA_EXT_AVX_VNNI,  ZYDIS_ISA_EXT_AVX512EVEX,
        ZYDIS_ISA_EXT_AVX512VEX,  ZYDIS_ISA_EXT_FMA,      ZYDIS_ISA_EXT_F16C,      ZYDIS_ISA_EXT_BMI1,
        ZYDIS_ISA_EXT_BMI2,       ZYDIS_ISA_EXT_LZCNT,    ZYDIS_ISA_EXT_ADOX_ADCX, ZYDIS_ISA_EXT_MOVBE,
        ZYDIS_ISA_EXT_AES,        ZYDIS_ISA_EXT_AVXAES,   ZYDIS_ISA_EXT_VAES,      ZYDIS_ISA_EXT_PCLMULQDQ,
        ZYDIS_ISA_EXT_VPCLMULQDQ, ZYDIS_ISA_EXT_SHA,      ZYDIS_ISA_EXT_GFNI,      ZYDIS_ISA_EXT_X87,
    };
    if (instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) return false;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_IO: return false;
    default: break;
    }
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_STD:      // the recorder's own code needs the direction flag clear
    case ZYDIS_MNEMONIC_VZEROALL: // it lists no operands
        return false;
    default: break;
    }
    for (size_t i = 0; i < PK_COUNT_OF(extensions); i++)
        if (instruction->meta.isa_ext == extensions[i]) return true;
    return false;
}

static bool plan_register(const struct decoding *d, ZydisRegister reg, struct pk_stub_plan *plan) {
    uint8_t general = general_number(d, reg), vector = vector_number(d, reg);
    if (general != PK_NO_REGISTER)
        plan->general |= 1 << general;
    else if (vector != PK_NO_REGISTER)
        plan->vectors |= (uint32_t)1 << vector;
    else if (is_between(reg, ZYDIS_REGISTER_K0, ZYDIS_REGISTER_K7))
        plan->masks |= 1 << (reg - ZYDIS_REGISTER_K0);
    else if (is_between(reg, ZYDIS_REGISTER_FLAGS, ZYDIS_REGISTER_RFLAGS))
        plan->uses_flags = true;
    else if (is_between(reg, ZYDIS_REGISTER_ST0, ZYDIS_REGISTER_X87TAG))
        plan->uses_x87 = true;
    else
        return reg == ZYDIS_REGISTER_MXCSR;
    return true;
}

static bool can_redirect(const struct decoding *d, const ZydisDecodedOperand *operand) {
    const ZydisDecodedInstruction *instruction = &d->instruction;
    // With its bit number in a register, BT reaches beyond its operand.
    bool is_bit_string = instruction->meta.category == ZYDIS_CATEGORY_BITBYTE &&
                         instruction->operand_count_visible == 2 &&
                         d->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
           operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM && operand->size >= 8 &&
           operand->size <= 8 * PK_MAX_OPERAND_BYTES && !is_bit_string;
}

/* Copies the instruction with [rip + distance] in place of its memory operand. */
static void copy_redirected(const ZydisDecodedInstruction *instruction, const uint8_t *code,
                            struct pk_stub_plan *plan) {
    size_t modrm = instruction->raw.modrm.offset, size = 0;
    for (size_t i = 0; i < modrm; i++) {
        bool moves_address = code[i] == 0x64 || code[i] == 0x65 || code[i] == 0x67; // FS, GS, 32 bits
        if (i >= instruction->raw.prefix_count || !moves_address) plan->bytes[size++] = code[i];
    }
    plan->bytes[size++] = (code[modrm] & 0x38) | 5;
    plan->displacement_at = (uint8_t)size;
    size += 4;
    size_t rest =
        modrm + 1 + (instruction->attributes & ZYDIS_ATTRIB_HAS_SIB ? 1 : 0) + instruction->raw.disp.size / 8;
    memcpy(plan->bytes + size, code + rest, instruction->length - rest);
    plan->size = (uint8_t)(size + instruction->length - rest);
}

static enum pk_step_kind make_stub(const struct decoding *d, struct pk_stubs *stubs,
                                   struct pk_x86_step *step) {
    const ZydisDecodedInstruction *instruction = &d->instruction;
    if (!only_computes(instruction)) return PK_STEP_UNKNOWN;
    struct pk_stub_plan plan = {
        .size = step->length,
        .is_vex = instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY,
        .uses_x87 =
            instruction->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (instruction->opcode & 0xf8) == 0xd8,
    };
    memcpy(plan.bytes, step->bytes, step->length);
    step->operand.size_bytes = 0;
    for (size_t i = 0; i < instruction->operand_count; i++) {
        const ZydisDecodedOperand *operand = &d->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !plan_register(d, operand->reg.value, &plan))
            return PK_STEP_UNKNOWN;
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
        if (!can_redirect(d, operand)) return PK_STEP_UNKNOWN;
        step->operand = convert_operand(d, operand);
        copy_redirected(instruction, step->bytes, &plan);
    }
    step->stub = pk_stubs_add(stubs, &plan);
    return PK_STEP_STUB;
}

/* AVX2's: "destination, [base + indexes * scale], mask". Odd opcodes have indexes of 8 bytes. */
static enum pk_step_kind make_gather(const struct decoding *d, struct pk_x86_step *step) {
    step->operand = convert_operand(d, &d->operands[1]);
    step->destination = vector_number(d, d->operands[0].reg.value);
    step->width_bytes = d->instruction.raw.vex.W ? 8 : 4;
    step->gather.index = vector_number(d, d->operands[1].mem.index);
    step->gather.mask = vector_number(d, d->operands[2].reg.value);
    step->gather.index_bytes = d->instruction.opcode & 1 ? 8 : 4;
    step->gather.n_elements =
        d->instruction.avx.vector_length / 8 / PK_MAX(step->width_bytes, step->gather.index_bytes);
    return PK_STEP_GATHER;
}

static enum pk_step_kind make_string_step(const struct decoding *d, struct pk_x86_step *step) {
    const ZydisDecodedInstruction *instruction = &d->instruction;
    if (instruction->address_width != 64 || (instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT))
        return PK_STEP_UNKNOWN;
    step->width_bytes = (uint8_t)(d->operands[0].size / 8);
    step->repeats = instruction->attributes & ZYDIS_ATTRIB_HAS_REP;
    switch (instruction->opcode & ~1) {
    case 0xa4: return PK_STEP_MOVS;
    case 0xaa: return PK_STEP_STOS;
    default: return PK_STEP_UNKNOWN;
    }
}

static enum pk_step_kind classify(const struct decoding *d, struct pk_stubs *stubs,
                                  struct pk_x86_step *step) {
    const ZydisDecodedInstruction *instruction = &d->instruction;
    const ZydisDecodedOperand *first = &d->operands[0];
    if (instruction->operand_count_visible) step->operand = convert_operand(d, first);
    // Far transfers, and the stack's 16-bit and segment forms, are not worth following.
    bool is_usual = instruction->operand_width == 64 &&
                    instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR &&
                    (first->type != ZYDIS_OPERAND_TYPE_REGISTER || !instruction->operand_count_visible ||
                     step->operand.base != PK_NO_REGISTER);

    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_JMP: return is_usual ? PK_STEP_JUMP : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_CALL: return is_usual ? PK_STEP_CALL : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_RET: return is_usual ? PK_STEP_RETURN : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_PUSH: return is_usual ? PK_STEP_PUSH : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_LEAVE: return is_usual ? PK_STEP_LEAVE : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_POP:
        step->destination = step->operand.base;
        return is_usual && first->type == ZYDIS_OPERAND_TYPE_REGISTER ? PK_STEP_POP : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_LEA:
        step->destination = step->operand.base;
        step->width_bytes = (uint8_t)(first->size / 8);
        step->operand = convert_operand(d, &d->operands[1]);
        return step->width_bytes >= 4 ? PK_STEP_LEA : PK_STEP_UNKNOWN;
    case ZYDIS_MNEMONIC_VZEROUPPER: return PK_STEP_VZEROUPPER;
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_PAUSE: return PK_STEP_NOTHING;
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP: return PK_STEP_EXTERNAL;
    default: break;
    }
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH: return PK_STEP_NOTHING;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_RDRAND:
    case ZYDIS_CATEGORY_RDSEED:
    case ZYDIS_CATEGORY_RDPID: return PK_STEP_EXTERNAL;
    case ZYDIS_CATEGORY_COND_BR:
        step->condition = instruction->opcode & 15;
        return instruction->opcode >> 4 == 7 || instruction->opcode >> 4 == 8 ? PK_STEP_BRANCH
                                                                              : PK_STEP_UNKNOWN;
    case ZYDIS_CATEGORY_STRINGOP: return make_string_step(d, step);
    case ZYDIS_CATEGORY_AVX2GATHER: return make_gather(d, step);
    default: return make_stub(d, stubs, step);
    }
}

struct pk_x86_step pk_x86_step_decode(const struct pk_decoder *decoder, struct pk_stubs *stubs,
                                      const uint8_t *code, size_t size, uint64_t address) {
    struct decoding d = {.zydis = pk_decoder_zydis(decoder)};
    bool is_valid =
        ZYAN_SUCCESS(d.zydis->decode_full(&d.zydis->decoder, code, size, &d.instruction, d.operands));
    struct pk_x86_step step = {
        .operand = {.base = PK_NO_REGISTER, .index = PK_NO_REGISTER},
        .address = address,
        .length = is_valid ? d.instruction.length : (uint8_t)size,
    };
    memcpy(step.bytes, code, step.length);
    d.next_address = address + step.length;
    if (is_valid) step.kind = classify(&d, stubs, &step);
    return step;
}
