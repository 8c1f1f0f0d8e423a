/* What the indexed and text writers share. */
#ifndef PK_INSTR_FORMATS_WRITER_H
#define PK_INSTR_FORMATS_WRITER_H

#include "base/buffer.h"
#include "instr/hooks.h"
#include "instr/profile.h"

struct pk_instr_writer {
    const pk_instr_profile *profile;
    const struct pk_instr_write_opts *opts;
    const pk_memprof *memprof; /* NULL unless there is one to write */
    uint32_t version;
    /* The first record of each name to be written, in the profile's order. */
    PK_VEC(const struct pk_instr_record *) heads;
    struct pk_buffer *out;
};

/* Both leave a failure to write in the buffer. The first fails only when memory is out. */
bool pk_indexed_write(const struct pk_instr_writer *w);
bool pk_instr_text_write(const struct pk_instr_writer *w, struct pk_error *err);

/* The name of each head, from malloc, or NULL. */
struct pk_str *pk_instr_written_names(const struct pk_instr_writer *w);
/* The strings in bytewise order, from malloc, or NULL. */
struct pk_str *pk_sorted_strings(const struct pk_interner *strings);

#endif
