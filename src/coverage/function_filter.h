/* Selects functions by name and by coverage. */
#ifndef PK_COVERAGE_FUNCTION_FILTER_H
#define PK_COVERAGE_FUNCTION_FILTER_H

#include "coverage/model.h"

bool pk_cov_filter_has_names(const struct pk_cov_function_filter *filter);

/* Sets each function's `is_selected`. If the filter has names, the functions must have theirs. */
bool pk_cov_select_functions(pk_cov *cov, const struct pk_cov_function_filter *filter, struct pk_error *err);

#endif
