/* x86 instructions are classified from Zydis's result. AArch64's all have four bytes, little-endian whatever
 * the data's order, and the few that transfer control are rows of a table of masks (Arm ARM, "Branches,
 * Exception Generating and System instructions"). */
#include "binary/decode.h"

#include <dlfcn.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/num.h"
#include "binary/decode_zydis.h"

struct pk_decoder {
    struct pk_zydis zydis;     /* its library is NULL for AArch64 */
    ZydisDecoder fast_decoder; /* skips all that only operands need */
    ZydisFormatter formatter;
    __typeof__(ZydisFormatterFormatInstruction) *format;
};

static const struct arm_pattern {
    const char *name;
    uint32_t mask, bits;
    enum pk_flow flow;
    uint8_t offset_shift, offset_width; /* where the signed distance to the target is, in instructions */
} arm_patterns[] = {
    {"b", 0xfc000000, 0x14000000, PK_FLOW_JUMP, 0, 26},
    {"bl", 0xfc000000, 0x94000000, PK_FLOW_CALL, 0, 26},
    {"b.cond", 0xff000000, 0x54000000, PK_FLOW_BRANCH, 5, 19},
    {"cbz", 0x7f000000, 0x34000000, PK_FLOW_BRANCH, 5, 19},
    {"cbnz", 0x7f000000, 0x35000000, PK_FLOW_BRANCH, 5, 19},
    {"tbz", 0x7f000000, 0x36000000, PK_FLOW_BRANCH, 5, 14},
    {"tbnz", 0x7f000000, 0x37000000, PK_FLOW_BRANCH, 5, 14},
    /* These masks let the forms with pointer authentication through: braa, blrabz, retaa and so on. */
    {"br", 0xfefff000, 0xd61f0000, PK_FLOW_INDIRECT_JUMP, 0, 0},
    {"blr", 0xfefff000, 0xd63f0000, PK_FLOW_INDIRECT_CALL, 0, 0},
    {"ret", 0xfffff000, 0xd65f0000, PK_FLOW_RETURN, 0, 0},
    {"eret", 0xfffff000, 0xd69f0000, PK_FLOW_RETURN, 0, 0},
    {"brk", 0xffe0001f, 0xd4200000, PK_FLOW_TRAP, 0, 0},
    {"hlt", 0xffe0001f, 0xd4400000, PK_FLOW_TRAP, 0, 0},
    {"udf", 0xffff0000, 0x00000000, PK_FLOW_TRAP, 0, 0},
};

#define ARM_LENGTH 4
#define ARM_NOP 0xd503201f

static const struct arm_pattern *find_arm_pattern(uint32_t word) {
    for (size_t i = 0; i < PK_COUNT_OF(arm_patterns); i++)
        if ((word & arm_patterns[i].mask) == arm_patterns[i].bits) return &arm_patterns[i];
    return NULL;
}

static struct pk_instruction decode_arm(const uint8_t *code, size_t size, uint64_t address) {
    if (size < ARM_LENGTH) return (struct pk_instruction){.length = (uint8_t)size, .flow = PK_FLOW_INVALID};
    uint32_t word = pk_load_le32(code);
    struct pk_instruction result = {.length = ARM_LENGTH, .is_nop = word == ARM_NOP};
    const struct arm_pattern *pattern = find_arm_pattern(word);
    if (!pattern) return result;
    result.flow = pattern->flow;
    if (pattern->offset_width) {
        uint64_t sign = (uint64_t)1 << (pattern->offset_width - 1);
        uint64_t field = word >> pattern->offset_shift & (2 * sign - 1);
        result.target = address + ((field ^ sign) - sign) * ARM_LENGTH;
    }
    return result;
}

static enum pk_flow x86_flow(const ZydisDecodedInstruction *decoded) {
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return is_direct ? PK_FLOW_CALL : PK_FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP: return is_direct ? PK_FLOW_JUMP : PK_FLOW_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_RET:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ: return PK_FLOW_RETURN;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT: return PK_FLOW_TRAP;
    default: return is_direct ? PK_FLOW_BRANCH : PK_FLOW_NEXT;
    }
}

static struct pk_instruction decode_x86(const struct pk_decoder *decoder, const uint8_t *code, size_t size,
                                        uint64_t address) {
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(decoder->zydis.decode_instruction(&decoder->fast_decoder, NULL, code, size, &decoded)))
        return (struct pk_instruction){.length = 1, .flow = PK_FLOW_INVALID};
    struct pk_instruction result = {
        .length = decoded.length,
        .flow = x86_flow(&decoded),
        .is_nop = decoded.mnemonic == ZYDIS_MNEMONIC_NOP,
    };
    if (decoded.raw.imm[0].is_relative) result.target = address + decoded.length + decoded.raw.imm[0].value.u;
    return result;
}

struct pk_instruction pk_decode(const struct pk_decoder *decoder, const uint8_t *code, size_t size,
                                uint64_t address) {
    return decoder->zydis.library ? decode_x86(decoder, code, size, address)
                                  : decode_arm(code, size, address);
}

static void disassemble_arm(const uint8_t *code, uint64_t address, struct pk_assembly *result) {
    uint32_t word = pk_load_le32(code);
    const struct arm_pattern *pattern = find_arm_pattern(word);
    if (pattern && pattern->offset_width)
        snprintf(result->text, sizeof result->text, "%s 0x%" PRIx64, pattern->name,
                 decode_arm(code, ARM_LENGTH, address).target);
    else
        snprintf(result->text, sizeof result->text, "%s 0x%08" PRIx32, pattern ? pattern->name : ".inst",
                 word);
}

struct pk_assembly pk_disassemble(const struct pk_decoder *decoder, const uint8_t *code, size_t size,
                                  uint64_t address) {
    struct pk_assembly result = {"<unknown>"};
    const struct pk_zydis *zydis = &decoder->zydis;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!zydis->library) {
        if (size >= ARM_LENGTH) disassemble_arm(code, address, &result);
    } else if (ZYAN_SUCCESS(zydis->decode_full(&zydis->decoder, code, size, &decoded, operands))) {
        decoder->format(&decoder->formatter, &decoded, operands, decoded.operand_count_visible, result.text,
                        sizeof result.text, address, NULL);
    }
    return result;
}

/* Zydis changes the layout of its structs with its minor version, so only that of the headers will do. */
static void *open_zydis_library(struct pk_error *err) {
    char name[64];
    snprintf(name, sizeof name, "libZydis.so.%u.%u", (unsigned)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             (unsigned)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        pk_error_set(err, PK_ERR_UNSUPPORTED, "decoding x86 instructions needs the Zydis library: %s",
                     dlerror());
    return library;
}

static bool load_zydis(struct pk_decoder *decoder, bool is_64_bit, struct pk_error *err) {
    struct pk_zydis *zydis = &decoder->zydis;
    if (!(zydis->library = open_zydis_library(err))) return false;
#define LOOK_UP(name) ((__typeof__(name) *)dlsym(zydis->library, #name))
    __typeof__(ZydisDecoderInit) *init = LOOK_UP(ZydisDecoderInit);
    __typeof__(ZydisDecoderEnableMode) *enable_mode = LOOK_UP(ZydisDecoderEnableMode);
    __typeof__(ZydisFormatterInit) *init_formatter = LOOK_UP(ZydisFormatterInit);
    __typeof__(ZydisFormatterSetProperty) *set_style = LOOK_UP(ZydisFormatterSetProperty);
    if (!init || !enable_mode || !init_formatter || !set_style ||
        !(zydis->decode_full = LOOK_UP(ZydisDecoderDecodeFull)) ||
        !(zydis->decode_instruction = LOOK_UP(ZydisDecoderDecodeInstruction)) ||
        !(zydis->decode_operands = LOOK_UP(ZydisDecoderDecodeOperands)) ||
        !(zydis->largest_enclosing_register = LOOK_UP(ZydisRegisterGetLargestEnclosing)) ||
        !(decoder->format = LOOK_UP(ZydisFormatterFormatInstruction)))
        return pk_fail(err, PK_ERR_UNSUPPORTED, "the Zydis library lacks its decoder or formatter");
#undef LOOK_UP

    init(&zydis->decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
         is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    decoder->fast_decoder = zydis->decoder;
    enable_mode(&decoder->fast_decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    init_formatter(&decoder->formatter, ZYDIS_FORMATTER_STYLE_ATT);
    set_style(&decoder->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    set_style(&decoder->formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED);
    return true;
}

struct pk_decoder *pk_decoder_open(unsigned machine, struct pk_error *err) {
    if (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) {
        pk_error_set(err, PK_ERR_UNSUPPORTED,
                     "cannot decode the instructions of ELF machine %u: only x86 and AArch64 are supported",
                     machine);
        return NULL;
    }
    struct pk_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (machine == EM_AARCH64 || load_zydis(decoder, machine == EM_X86_64, err)) return decoder;
    pk_decoder_close(decoder);
    return NULL;
}

void pk_decoder_close(struct pk_decoder *decoder) {
    if (decoder && decoder->zydis.library) dlclose(decoder->zydis.library);
    free(decoder);
}

const struct pk_zydis *pk_decoder_zydis(const struct pk_decoder *decoder) {
    return decoder->zydis.library ? &decoder->zydis : NULL;
}
