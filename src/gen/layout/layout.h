/* The formats that say where code should lie, each a `write_counts` of formats.h. */
#ifndef PK_GEN_LAYOUT_LAYOUT_H
#define PK_GEN_LAYOUT_LAYOUT_H

#include "profkit/gen.h"

bool pk_bolt_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts, struct pk_error *err);
bool pk_propeller_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                        struct pk_error *err);
bool pk_symbol_order_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                           struct pk_error *err);

#endif
