/* Keeps the account of a merge's inputs, and judges it by the failure mode. */
#ifndef PK_BASE_LOSS_H
#define PK_BASE_LOSS_H

#include "base/error.h"
#include "profkit/merge.h"

/* Whether a failure to read an input is the input's own fault, so that a merge may leave it out. A failure
 * of the machine, such as a lack of memory or descriptors, is not: the result would depend on chance. */
bool pk_loss_blames_input(const struct pk_error *problem);
/* Counts one input. `problem`, which names the file, is why it was left out, or NULL; it becomes a
 * warning. */
void pk_loss_count(struct pk_merge_loss *loss, uint64_t size_bytes, const struct pk_error *problem,
                   struct pk_warner warner);
/* Whether the merge stands, once all inputs are counted. */
bool pk_loss_is_tolerated(const struct pk_merge_loss *loss, enum pk_failure_mode mode, struct pk_error *err);

#endif
