/* The counts of ranges and branches as text, in llvm-profgen's form. */
#ifndef PK_GEN_UNSYMBOLIZED_H
#define PK_GEN_UNSYMBOLIZED_H

#include "gen/generator.h"

/* The generator's counts must be sorted. */
bool pk_unsymbolized_write(pk_gen *gen, const char *path, const struct pk_gen_write_opts *opts,
                           struct pk_error *err);

#endif
