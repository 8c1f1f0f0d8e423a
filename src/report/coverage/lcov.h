/* lcov's tracefile, as llvm-cov writes it. */
#ifndef PK_REPORT_COVERAGE_LCOV_H
#define PK_REPORT_COVERAGE_LCOV_H

#include "report/coverage/writer.h"

bool pk_cov_write_lcov(const struct pk_cov_writer *writer, struct pk_error *err);

#endif
