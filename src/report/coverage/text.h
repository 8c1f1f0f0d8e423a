/* Source files annotated in plain text, as llvm-cov shows them. */
#ifndef PK_REPORT_COVERAGE_TEXT_H
#define PK_REPORT_COVERAGE_TEXT_H

#include "report/coverage/writer.h"

bool pk_cov_write_text(const struct pk_cov_writer *writer, struct pk_error *err);

#endif
