/* From plain samples to the ranges and branches that branch stacks would have given. */
#ifndef PK_GEN_ESTIMATE_ESTIMATE_H
#define PK_GEN_ESTIMATE_ESTIMATE_H

#include "gen/generator.h"

/* Turns the generator's `hits` into its `counts`. */
bool pk_gen_estimate(pk_gen *gen, struct pk_error *err);

#endif
