#include "match/operations.h"

#include "base/num.h"
#include "match/pairing.h"
#include "program/decode_zydis.h"

struct pk_program *pk_match_open_program(const char *path, const char *architecture, struct pk_error *err) {
    struct pk_program_opts opts = {.object.architecture = architecture};
    struct pk_program *program = pk_program_open(path, &opts, err);
    if (!program) return NULL;
    if (pk_program_find_code(program, &(struct pk_program_code_opts){.only_symbols = true}, err))
        return program;
    pk_program_close(program);
    return NULL;
}

/* ---- x86 ---- */

struct x86 {
    const struct pk_zydis *zydis;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

enum {
    FIRST_STACK_SLOT = 1 << 30,
    /* Larger constants are addresses in code that is not position-independent. */
    MAX_TELLING_CONSTANT = 1 << 20,
};

static uint32_t place_of_register(const struct x86 *x, ZydisRegister part) {
    if (part == ZYDIS_REGISTER_NONE) return PK_NOWHERE;
    ZydisRegister whole = x->zydis->largest_enclosing_register(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole == ZYDIS_REGISTER_RSI) return PK_SECOND_ARGUMENT;
    return whole == ZYDIS_REGISTER_RDX ? PK_THIRD_ARGUMENT : PK_OTHER_PLACES + whole;
}

/* Without frame pointers rbp is an ordinary register, but then its displacements are seldom negative. */
static bool is_on_stack(const ZydisDecodedOperand *operand) {
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE) return false;
    return operand->mem.base == ZYDIS_REGISTER_RSP ||
           (operand->mem.base == ZYDIS_REGISTER_RBP && operand->mem.disp.value < -16);
}

static bool is_global(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
}

static uint32_t place_of(const struct x86 *x, const ZydisDecodedOperand *operand) {
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) return place_of_register(x, operand->reg.value);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY) return PK_NOWHERE;
    if (is_global(operand)) return PK_GLOBAL;
    bool is_in_frame = operand->mem.base == ZYDIS_REGISTER_RSP || operand->mem.base == ZYDIS_REGISTER_RBP;
    if (!is_in_frame || operand->mem.index != ZYDIS_REGISTER_NONE) return PK_ELSEWHERE;
    return FIRST_STACK_SLOT + (uint32_t)(operand->mem.disp.value & (FIRST_STACK_SLOT - 1));
}

static void read_sum(const struct x86 *x, struct pk_operation *op) {
    const ZydisDecodedOperand *source = &x->operands[1];
    if (!x->instruction.operand_count_visible || !(x->operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
        return;
    op->to = place_of(x, &x->operands[0]);
    switch (x->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_INC:
        op->is_sum = true;
        op->from[0] = op->to;
        op->constant = 1;
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_MOV:
        op->is_sum = true;
        op->from[0] = x->instruction.mnemonic == ZYDIS_MNEMONIC_ADD ? op->to : PK_NOWHERE;
        op->from[1] = place_of(x, source);
        if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) op->constant = source->imm.value.s;
        break;
    case ZYDIS_MNEMONIC_LEA:
        op->is_sum = !is_global(source) && source->mem.scale <= 1;
        op->from[0] = place_of_register(x, source->mem.base);
        op->from[1] = place_of_register(x, source->mem.index);
        op->constant = source->mem.disp.value;
        break;
    case ZYDIS_MNEMONIC_XOR:
        op->is_sum = source->type == ZYDIS_OPERAND_TYPE_REGISTER && place_of(x, source) == op->to;
        break;
    default: break;
    }
}

/* What the register allocator adds, and the layout of blocks. */
static bool is_plumbing(const struct x86 *x) {
    ZydisMnemonic mnemonic = x->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        return true;
    if (mnemonic == ZYDIS_MNEMONIC_JMP) return x->instruction.raw.imm[0].is_relative;
    if (x->instruction.operand_count_visible != 2) return false;
    const ZydisDecodedOperand *to = &x->operands[0], *from = &x->operands[1];
    if (to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->reg.value == ZYDIS_REGISTER_RSP) return true;
    if (mnemonic != ZYDIS_MNEMONIC_MOV && mnemonic != ZYDIS_MNEMONIC_MOVAPS &&
        mnemonic != ZYDIS_MNEMONIC_MOVAPD)
        return false;
    return (to->type == ZYDIS_OPERAND_TYPE_REGISTER || is_on_stack(to)) &&
           (from->type == ZYDIS_OPERAND_TYPE_REGISTER || is_on_stack(from));
}

static uint64_t telling(int64_t constant) {
    return constant < MAX_TELLING_CONSTANT ? (uint64_t)constant : MAX_TELLING_CONSTANT;
}

static void read_tokens(const struct x86 *x, struct pk_operation *op) {
    // A branch is turned round at the whim of the layout.
    op->opcode = op->instruction.flow == PK_FLOW_BRANCH ? ZYDIS_MNEMONIC_JZ : x->instruction.mnemonic;
    for (unsigned i = 0; i < x->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &x->operands[i];
        bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !is_on_stack(operand);
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            if (!operand->imm.is_relative)
                op->operands = pk_token_mix(op->operands, telling(operand->imm.value.s));
            continue;
        }
        op->opcode = pk_token_mix(op->opcode, 2 * (uint64_t)operand->size + is_memory);
        if (is_memory && !is_global(operand))
            op->operands = pk_token_mix(op->operands, telling(operand->mem.disp.value));
    }
    if (op->operands) op->operands = pk_token_mix(op->opcode, op->operands);
}

static void read_x86(const struct x86 *x, uint64_t address, struct pk_operation *op) {
    for (unsigned i = 0; i < x->instruction.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &x->operands[i];
        if (!is_global(operand)) continue;
        op->global = address + x->instruction.length + (uint64_t)operand->mem.disp.value;
        op->global_size = x->instruction.mnemonic == ZYDIS_MNEMONIC_LEA ? 0 : (uint8_t)(operand->size / 8);
    }
    read_sum(x, op);
    if (!is_plumbing(x)) read_tokens(x, op);
}

/* ---- Either processor ---- */

struct pk_operation pk_operation_at(const struct pk_program *program, uint64_t address) {
    struct pk_operation op = {.address = address, .instruction = {.length = 1, .flow = PK_FLOW_INVALID}};
    const struct pk_code_section *section = pk_code_section_at(&program->code, address);
    if (!section) return op;
    const uint8_t *bytes = section->bytes + (address - section->start);
    size_t size = section->size - (address - section->start);
    op.instruction = pk_decode(program->code.decoder, bytes, size, address);
    if (op.instruction.flow == PK_FLOW_INVALID || op.instruction.is_nop) return op;

    struct x86 x;
    x.zydis = pk_decoder_zydis(program->code.decoder);
    if (!x.zydis) // AArch64 has its opcodes in the highest bits, but for a branch's distance
        op.opcode =
            op.instruction.target ? op.instruction.flow : (pk_load_le32(bytes) >> 22) + PK_FLOW_INVALID;
    else if (ZYAN_SUCCESS(x.zydis->decode_full(&x.zydis->decoder, bytes, size, &x.instruction, x.operands)))
        read_x86(&x, address, &op);
    return op;
}

uint64_t pk_operation_callee(const struct pk_program *program, const struct pk_operation *operation) {
    enum pk_flow flow = operation->instruction.flow;
    if (flow == PK_FLOW_INDIRECT_CALL || flow == PK_FLOW_INDIRECT_JUMP) return PK_INDIRECT_CALLEE;
    if (!operation->instruction.target) return 0;
    const struct pk_program_part *part = pk_program_part_at(program, operation->instruction.target);
    if (!part || part->start != operation->instruction.target) return 0;
    if (flow != PK_FLOW_CALL && part->function == pk_program_function_at(program, operation->address))
        return 0;
    return pk_name_stem(pk_program_name(program, part->function));
}

uint64_t pk_features_add_operation(struct pk_features *features, const struct pk_program *program,
                                   const struct pk_operation *operation) {
    uint64_t callee = pk_operation_callee(program, operation);
    if (callee) pk_features_add(features, PK_FEATURE_CALLEE, callee);
    if (operation->opcode) pk_features_add(features, PK_FEATURE_OPCODE, operation->opcode);
    if (operation->operands) pk_features_add(features, PK_FEATURE_OPERAND, operation->operands);
    if (!callee && !operation->opcode) return 0;
    return pk_token_mix(operation->operands ? operation->operands : operation->opcode, callee);
}
