/* Hands a file to the reader of its format. */
#include "instr/formats/read.h"

static bool read_format(struct pk_instr_file *file, struct pk_input *in, enum pk_filetype type,
                        struct pk_error *err) {
    switch (type) {
    case PK_FILE_INSTR_RAW: return pk_raw_read(file, in, err);
    case PK_FILE_INSTR_INDEXED: return pk_indexed_read(file, in, err);
    case PK_FILE_INSTR_TEXT: return pk_instr_text_read(file, in, err);
    default: return pk_fail_foreign(err, type, "an instrumentation profile");
    }
}

bool pk_instr_file_read(struct pk_instr_file *file, struct pk_input *in, enum pk_filetype type,
                        struct pk_error *err) {
    file->type = type;
    bool ok = read_format(file, in, type, err);
    if (!file->resolver) return ok;
    // The names that wait in the resolver come earlier in the file than a fault that stopped the reader. They
    // are checked even then, so that the error is always the file's first.
    if (!pk_name_resolver_flush(file->resolver, &file->records, err)) return false;
    return ok;
}
