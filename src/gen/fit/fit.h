/* A line's count is at first the largest of its instructions', as llvm-profgen has it. The compiler reads it
 * as something else: how often one block of the unoptimised function ran. Fitting finds that count from the
 * control flow of the binary, where the two differ. It is for lines without contexts. */
#ifndef PK_GEN_FIT_FIT_H
#define PK_GEN_FIT_FIT_H

#include "gen/build.h"

/* Fills the build's `fit` from its spans. */
bool pk_fit_counts(struct pk_build *build);

/* indirect_calls.c. The discriminator that clang is likely to give the call at the address, in a program that
 * has none. `site` is the call's frame. 0 for a direct call. */
bool pk_fit_call_discriminator(struct pk_build *build, uint64_t address, uint32_t site,
                               uint32_t *discriminator);

struct pk_shape;
/* loop_lines.c. False when memory is out. */
bool pk_fit_loop_lines(struct pk_build *build, const struct pk_shape *shape, bool has_discriminators);
/* statements.c. Changes the blocks and counts of the pieces. `parts` are the shape's. */
bool pk_fit_statements(struct pk_build *build, struct pk_shape *shape, const struct pk_keyed *parts,
                       size_t n_parts);

#endif
