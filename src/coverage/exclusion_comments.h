/* lcov's comments that leave lines or branches out of a report, such as `abort(); // LCOV_EXCL_LINE`. */
#ifndef PK_COVERAGE_EXCLUSION_COMMENTS_H
#define PK_COVERAGE_EXCLUSION_COMMENTS_H

#include "base/error.h"
#include "profkit/coverage.h"

/* A START without a STOP excludes nothing, as it would else hide the rest of the file. That and a lone STOP
 * are warned of. */
bool pk_exclude_by_comments(const char *path, struct pk_str source, pk_cov_exclusions *exclusions,
                            struct pk_warner warner, struct pk_error *err);

#endif
