/* Evaluates the chosen records, in parallel, into functions with summaries. */
#ifndef PK_COVERAGE_FUNCTIONS_H
#define PK_COVERAGE_FUNCTIONS_H

#include "coverage/model.h"

/* `cov->functions` has the chosen ones. Those that turn out not to fit the profile, or to be wholly excluded,
 * are removed from it. */
bool pk_cov_evaluate_functions(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err);

#endif
