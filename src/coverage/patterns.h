/* A list of regular expressions, of which any may match. */
#ifndef PK_COVERAGE_PATTERNS_H
#define PK_COVERAGE_PATTERNS_H

#include "base/vec.h"
#include "os/text.h"
#include "profkit/coverage.h"

/* A zeroed struct matches nothing. */
struct pk_cov_patterns {
    PK_VEC(struct pk_os_regex *) compiled;
    bool is_out_of_memory;
};

/* As in llvm-cov, a pattern that is empty or not valid matches nothing. Scripts pass such patterns. */
void pk_cov_patterns_add(struct pk_cov_patterns *patterns, struct pk_cov_strings texts);
bool pk_cov_patterns_match(struct pk_cov_patterns *patterns, const char *text);
/* Releases the patterns. Fails if any answer was wrong for lack of memory. */
bool pk_cov_patterns_finish(struct pk_cov_patterns *patterns, struct pk_error *err);

#endif
