/* The formats that a generator writes. To add one, add a row in formats.c and its name here. */
#ifndef PK_GEN_FORMATS_H
#define PK_GEN_FORMATS_H

#include "profkit/gen.h"

/* In the order of the rows, for the command line's help and completions. */
#define PK_GEN_FORMAT_NAMES "extbinary|binary|text|gcc|unsymbolized|bolt|propeller|order"

struct pk_gen_format {
    const char *name;
    enum pk_gen_compiler compiler;
    /* For a format that is made from the ranges and branches in `gen->counts`, which are sorted by then. */
    bool (*write_counts)(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                         struct pk_error *err);
    bool
        is_layout; /* it needs symbols, and neither debug information nor call stacks; see layout/traffic.h */
    /* Without `write_counts`, a sample profile is made and written in this format. */
    enum pk_sample_format sample_format;
};

const struct pk_gen_format *pk_gen_format_at(size_t index);
/* NULL if there is none. */
const struct pk_gen_format *pk_gen_format_named(const char *name);

#endif
