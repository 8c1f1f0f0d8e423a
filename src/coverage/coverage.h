/* What the writers of reports need to know besides profkit/coverage.h. */
#ifndef PK_COVERAGE_COVERAGE_H
#define PK_COVERAGE_COVERAGE_H

#include "profkit/coverage.h"

/* Macros may nest this deep, so code may recurse through expansions. */
#define PK_COV_MAX_EXPANSION_DEPTH 256

struct pk_cov_traits {
    bool has_names, has_regions;
    bool has_one_byte_counters; /* a count is then a number of runs, and views show only 0 or 1 */
    bool has_function_filter;   /* views show the selected functions, instead of whole files */
};

struct pk_cov_traits pk_cov_traits(const pk_cov *cov);

#endif
