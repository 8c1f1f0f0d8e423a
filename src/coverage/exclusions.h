/* The lines that the caller excludes. */
#ifndef PK_COVERAGE_EXCLUSIONS_H
#define PK_COVERAGE_EXCLUSIONS_H

#include "coverage/decode.h"

#define PK_COV_EXCLUDES_LINE (PK_COV_EXCLUDE_ALL | PK_COV_EXCLUDE_UNSELECTED)

/* Asks the caller's function about every source that is used. */
bool pk_cov_collect_exclusions(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err);

/* The index of the first run that starts after the line. */
size_t pk_cov_run_after(const struct pk_cov_source *source, uint32_t line);

/* Marks the regions of the decoder's function, and removes its branches and decisions, where they start on an
 * excluded line or come from a macro that is used on one. */
void pk_cov_apply_exclusions(struct pk_cov_decoder *d, struct pk_cov_decision *decisions,
                             uint32_t *n_decisions);

#endif
