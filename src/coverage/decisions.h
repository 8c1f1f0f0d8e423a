/* MC/DC: finds the test vectors that ran for each decision, and the conditions that they cover. */
#ifndef PK_COVERAGE_DECISIONS_H
#define PK_COVERAGE_DECISIONS_H

#include "coverage/decode.h"

/* For the function that the decoder holds. The decisions are put in the arena. A bitmap that is too short
 * becomes the decoder's problem. */
bool pk_cov_evaluate_decisions(struct pk_cov_decoder *d, struct pk_arena *arena,
                               struct pk_cov_decision **decisions, uint32_t *n_decisions,
                               struct pk_error *err);

#endif
