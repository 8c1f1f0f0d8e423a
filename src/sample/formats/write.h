/* What the writers share. write.c has checked that the format and the release can hold the profile. */
#ifndef PK_SAMPLE_FORMATS_WRITE_H
#define PK_SAMPLE_FORMATS_WRITE_H

#include "sample/formats/order.h"
#include "sample/formats/releases.h"
#include "sample/model.h"
#include "sample/summary.h"

struct pk_sample_writer {
    const pk_sample_profile *profile;
    struct pk_sample_write_opts opts; /* with the defaults filled in */
    struct pk_sample_order order;     /* of the functions to write */
    struct pk_sample_summary summary; /* of them, for LLVM's binary formats */
};

/* Each appends a whole file. A failure of `out` is for the caller to find. */
bool pk_sample_write_text(const struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err);
bool pk_sample_write_binary(const struct pk_sample_writer *writer, struct pk_buffer *out,
                            struct pk_error *err);
bool pk_sample_write_extbinary(const struct pk_sample_writer *writer, struct pk_buffer *out,
                               struct pk_error *err);
bool pk_sample_write_gcc(const struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err);

#endif
