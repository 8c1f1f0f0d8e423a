/* What the writers share. write.c has checked that the format and the release can hold the profile. */
#ifndef PK_SAMPLE_FORMATS_WRITE_H
#define PK_SAMPLE_FORMATS_WRITE_H

#include "sample/formats/order.h"

/* The first LLVM release that reads each. */
enum {
    PK_SINCE_EXTBINARY = 10,
    PK_SINCE_MD5 = 11,
    PK_SINCE_PARTIAL = 11,
    PK_SINCE_FIXED_MD5 = 12,
    PK_SINCE_PROBES = 12,
    PK_SINCE_SPLIT_LAYOUT = 12,
    PK_SINCE_CONTEXTS = 13,
    PK_SINCE_FLOW_SENSITIVE = 13,
    PK_SINCE_UNIQUE_SUFFIX = 13,
    PK_SINCE_CONTEXT_TABLE = 14,
    PK_SINCE_INLINEE_METADATA = 14,
    PK_SINCE_EXTBINARY_DEFAULT = 17,
    PK_SINCE_FLAT_MARK = 20,
    PK_SINCE_VTABLES = 22,
};

struct pk_sample_writer {
    const pk_sample_profile *profile;
    struct pk_sample_write_opts opts; /* with the defaults filled in */
    struct pk_sample_order order;     /* of the functions to write */
};

/* Each appends a whole file. A failure of `out` is for the caller to find. */
bool pk_sample_write_text(const struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err);
bool pk_sample_write_binary(const struct pk_sample_writer *writer, struct pk_buffer *out,
                            struct pk_error *err);
bool pk_sample_write_extbinary(const struct pk_sample_writer *writer, struct pk_buffer *out,
                               struct pk_error *err);
bool pk_sample_write_gcc(const struct pk_sample_writer *writer, struct pk_buffer *out, struct pk_error *err);

/* Appends the symbol list in order, with `terminator` after each name. */
void pk_sample_put_symbols(struct pk_buffer *out, const pk_sample_profile *profile, char terminator);

#endif
