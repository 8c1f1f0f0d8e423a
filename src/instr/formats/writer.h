/* What the indexed and text writers share. */
#ifndef PK_INSTR_FORMATS_WRITER_H
#define PK_INSTR_FORMATS_WRITER_H

#include "base/output.h"
#include "instr/model/profile.h"

struct pk_instr_writer {
    const pk_instr_profile *profile;
    const struct pk_instr_write_opts *opts;
    const pk_memprof *memprof; /* NULL unless there is one to write */
    uint32_t version;
    /* The first record of each name to be written, in the profile's order. */
    PK_VEC(const struct pk_instr_record *) heads;
    struct pk_output *output;
    struct pk_buffer *out; /* the output's */
};

/* Both leave a failure to write in the buffer. */
bool pk_indexed_write(const struct pk_instr_writer *w, struct pk_error *err);
bool pk_instr_text_write(const struct pk_instr_writer *w, struct pk_error *err);

#endif
