/* Reads a raw, indexed or text profile into a pk_instr_file. Errors do not name the file. */
#ifndef PK_INSTR_FORMATS_READ_H
#define PK_INSTR_FORMATS_READ_H

#include "instr/formats/file.h"

/* Refuses a type that is no instrumentation profile. */
bool pk_instr_file_read(struct pk_instr_file *file, struct pk_input *in, enum pk_filetype type,
                        struct pk_error *err);

/* The readers that it chooses from. */
bool pk_raw_read(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err);
bool pk_indexed_read(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err);
bool pk_instr_text_read(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err);

/* These read little of the file. Both fill the binary ids, and the second also the version, the flags and the
 * offset of the heap profile. */
bool pk_raw_read_headers(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err);
bool pk_indexed_read_header(struct pk_instr_file *file, struct pk_input *in, struct pk_error *err);

#endif
