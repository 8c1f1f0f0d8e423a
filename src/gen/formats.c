#include "gen/formats.h"

#include "base/num.h"
#include "gen/layout/layout.h"
#include "gen/unsymbolized.h"

static const struct pk_gen_format formats[] = {
    {"extbinary", PK_GEN_FOR_LLVM, .sample_format = PK_SAMPLE_EXTBINARY},
    {"binary", PK_GEN_FOR_LLVM, .sample_format = PK_SAMPLE_BINARY},
    {"text", PK_GEN_FOR_LLVM, .sample_format = PK_SAMPLE_TEXT},
    {"gcc", PK_GEN_FOR_GCC, .sample_format = PK_SAMPLE_GCC},
    {"unsymbolized", PK_GEN_FOR_LLVM, .write_counts = pk_unsymbolized_write},
    {"bolt", PK_GEN_FOR_LLVM, .write_counts = pk_bolt_write, .is_layout = true},
    {"propeller", PK_GEN_FOR_LLVM, .write_counts = pk_propeller_write, .is_layout = true},
    {"order", PK_GEN_FOR_LLVM, .write_counts = pk_symbol_order_write, .is_layout = true},
};

const struct pk_gen_format *pk_gen_format_at(size_t index) {
    return index < PK_COUNT_OF(formats) ? &formats[index] : NULL;
}

const struct pk_gen_format *pk_gen_format_named(const char *name) {
    for (size_t i = 0; i < PK_COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0) return &formats[i];
    return NULL;
}
