/* Knows a file by its first bytes, never by its suffix. */
#ifndef PK_BASE_FILETYPE_H
#define PK_BASE_FILETYPE_H

#include "base/input.h"

enum pk_filetype {
    PK_FILE_EMPTY,
    PK_FILE_INSTR_RAW,
    PK_FILE_INSTR_INDEXED,
    PK_FILE_INSTR_TEXT,       /* any text that is nothing else */
    PK_FILE_INSTR_CONTEXTUAL, /* recognised, but not read */
    PK_FILE_MEMPROF_RAW,
    PK_FILE_MEMPROF_YAML,
    PK_FILE_SAMPLE_TEXT,
    PK_FILE_SAMPLE_BINARY,
    PK_FILE_SAMPLE_EXTBINARY,
    PK_FILE_SAMPLE_COMPACT,
    PK_FILE_SAMPLE_GCC,
    PK_FILE_ELF,
    PK_FILE_PERF_DATA,
    PK_FILE_COMPRESSED,
    PK_FILE_TORN,
    PK_FILE_UNKNOWN,
};

/* Fails on a file that ends inside a signature, as truncated, and on text that pk_lines_init refuses. */
bool pk_filetype_of(struct pk_input *in, enum pk_filetype *type, struct pk_error *err);
bool pk_filetype_is_sample(enum pk_filetype type);
/* For the writers of text: whether a name has no control character, which would end its line or make the
 * file pass for binary. */
bool pk_filetype_is_printable(struct pk_str name);
/* Whether a text that starts with the name would be taken for another kind of file, or lose a byte order
 * mark. */
bool pk_filetype_misleads(struct pk_str first_name);
/* Fails with "not WANTED: the file is a perf recording", and a remedy where there is one. */
bool pk_fail_foreign(struct pk_error *err, enum pk_filetype type, const char *wanted);

#endif
