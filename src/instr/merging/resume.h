/* Takes up the sum of an earlier instalment of a merge again. */
#ifndef PK_INSTR_MERGING_RESUME_H
#define PK_INSTR_MERGING_RESUME_H

#include "instr/merging/accumulator.h"

/* Starts a new accumulator from the sum, and takes that over even if it fails. */
bool pk_accumulator_resume(struct pk_accumulator *acc, pk_instr_profile *sum, const char *sum_name,
                           struct pk_error *err);
/* Adds a sum that is in the form of a file. Its origin is known already, and is not judged anew. */
bool pk_accumulator_add_sum(struct pk_accumulator *acc, struct pk_instr_file *file, const char *name,
                            struct pk_origin origin, struct pk_error *err);

#endif
