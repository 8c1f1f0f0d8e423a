/* What the indexed and text writers share. */
#ifndef PK_INSTR_FORMATS_WRITER_H
#define PK_INSTR_FORMATS_WRITER_H

#include "base/buffer.h"
#include "instr/model/profile.h"

struct pk_instr_writer {
    const pk_instr_profile *profile;
    const struct pk_instr_write_opts *opts;
    const pk_memprof *memprof; /* NULL unless there is one to write */
    uint32_t version;
    /* The first record of each name to be written, in the profile's order. */
    PK_VEC(const struct pk_instr_record *) heads;
    struct pk_buffer *out;
};

/* Both leave a failure to write in the buffer. */
bool pk_indexed_write(const struct pk_instr_writer *w, struct pk_error *err);
bool pk_instr_text_write(const struct pk_instr_writer *w, struct pk_error *err);

/* The name of each head, from malloc, or NULL. */
static inline struct pk_str *pk_instr_written_names(const struct pk_instr_writer *w) {
    struct pk_str *names = calloc(w->heads.count + 1, sizeof *names);
    for (size_t i = 0; names && i < w->heads.count; i++) names[i] = w->heads.items[i]->name;
    return names;
}

#endif
