/* Zydis's entry points, for code that needs more of an x86 instruction than decode.h tells. */
#ifndef PK_PROGRAM_DECODE_ZYDIS_H
#define PK_PROGRAM_DECODE_ZYDIS_H

#include <Zydis/Zydis.h>

struct pk_decoder;

struct pk_zydis {
    ZydisDecoder decoder; /* ready for the functions below */
    __typeof__(ZydisDecoderDecodeFull) *decode_full;
    __typeof__(ZydisDecoderDecodeInstruction) *decode_instruction;
    __typeof__(ZydisRegisterGetLargestEnclosing) *largest_enclosing_register;
};

/* NULL unless the decoder is for x86. It lives as long as the decoder. */
const struct pk_zydis *pk_decoder_zydis(const struct pk_decoder *decoder);

#endif
