/* x86 instructions are classified from Zydis's result. AArch64's all have four bytes, little-endian whatever
 * the data's order, and the few that transfer control are rows of a table of masks (Arm ARM, "Branches,
 * Exception Generating and System instructions"). */
#include "program/decode.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/num.h"
#include "os/library.h"
#include "program/decode_zydis.h"

struct pk_decoder {
    bool is_x86; /* otherwise the rest is not used */
    struct pk_zydis zydis;
    ZydisDecoder fast_decoder; /* skips all that only operands need */
    ZydisFormatter formatter;
    __typeof__(ZydisDecoderInit) *init;
    __typeof__(ZydisDecoderEnableMode) *enable_mode;
    __typeof__(ZydisFormatterInit) *init_formatter;
    __typeof__(ZydisFormatterSetProperty) *set_style;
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
    {"cb.cond", 0x7e000000, 0x74000000, PK_FLOW_BRANCH, 5, 9}, // compare and branch: cbgt, cbbeq and so on
    /* These masks let the forms with pointer authentication through: braa, blrabz, retaa and so on. */
    {"br", 0xfefff000, 0xd61f0000, PK_FLOW_INDIRECT_JUMP, 0, 0},
    {"blr", 0xfefff000, 0xd63f0000, PK_FLOW_INDIRECT_CALL, 0, 0},
    {"ret", 0xfffff000, 0xd65f0000, PK_FLOW_RETURN, 0, 0},
    {"ret", 0xffc0001f, 0x5500001f, PK_FLOW_RETURN, 0, 0}, // retaasppc and retabsppc; the label is no target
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
    return decoder->is_x86 ? decode_x86(decoder, code, size, address) : decode_arm(code, size, address);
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
    if (!decoder->is_x86) {
        if (size >= ARM_LENGTH) disassemble_arm(code, address, &result);
    } else if (ZYAN_SUCCESS(zydis->decode_full(&zydis->decoder, code, size, &decoded, operands))) {
        decoder->format(&decoder->formatter, &decoded, operands, decoded.operand_count_visible, result.text,
                        sizeof result.text, address, NULL);
    }
    return result;
}

static const struct pk_dynamic_symbol zydis_symbols[] = {
    {"ZydisDecoderDecodeFull", offsetof(struct pk_decoder, zydis.decode_full)},
    {"ZydisDecoderDecodeInstruction", offsetof(struct pk_decoder, zydis.decode_instruction)},
    {"ZydisRegisterGetLargestEnclosing", offsetof(struct pk_decoder, zydis.largest_enclosing_register)},
    {"ZydisDecoderInit", offsetof(struct pk_decoder, init)},
    {"ZydisDecoderEnableMode", offsetof(struct pk_decoder, enable_mode)},
    {"ZydisFormatterInit", offsetof(struct pk_decoder, init_formatter)},
    {"ZydisFormatterSetProperty", offsetof(struct pk_decoder, set_style)},
    {"ZydisFormatterFormatInstruction", offsetof(struct pk_decoder, format)},
};

static bool load_zydis(struct pk_decoder *decoder, bool is_64_bit, struct pk_error *err) {
    /* Zydis changes the layout of its structs with its minor version, so only that of the headers will do. */
    char soname[64];
    snprintf(soname, sizeof soname, "libZydis.so.%u.%u", (unsigned)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             (unsigned)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    struct pk_dynamic_library library = {soname, "decoding x86 instructions",
                                         "Zydis (libzydis4.0 on Debian 12)", zydis_symbols,
                                         PK_COUNT_OF(zydis_symbols)};
    if (!pk_dynamic_load(&library, decoder, err)) return false;

    decoder->is_x86 = true;
    decoder->init(&decoder->zydis.decoder,
                  is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                  is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    decoder->fast_decoder = decoder->zydis.decoder;
    decoder->enable_mode(&decoder->fast_decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    decoder->init_formatter(&decoder->formatter, ZYDIS_FORMATTER_STYLE_ATT);
    decoder->set_style(&decoder->formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    decoder->set_style(&decoder->formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                       ZYDIS_PADDING_DISABLED);
    return true;
}

struct pk_decoder *pk_decoder_open(enum pk_architecture architecture, struct pk_error *err) {
    if (architecture == PK_ARCH_OTHER) {
        pk_error_set(err, PK_ERR_UNSUPPORTED,
                     "cannot decode its instructions: only x86 and AArch64 are supported");
        return NULL;
    }
    struct pk_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder) {
        (void)pk_fail_nomem(err);
        return NULL;
    }
    if (architecture == PK_ARCH_AARCH64) return decoder;
    if (load_zydis(decoder, architecture == PK_ARCH_X86_64, err)) return decoder;
    pk_decoder_close(decoder);
    return NULL;
}

void pk_decoder_close(struct pk_decoder *decoder) {
    free(decoder);
}

const struct pk_zydis *pk_decoder_zydis(const struct pk_decoder *decoder) {
    return decoder->is_x86 ? &decoder->zydis : NULL;
}
