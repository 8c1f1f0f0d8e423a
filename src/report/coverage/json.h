/* llvm-cov's JSON export. */
#ifndef PK_REPORT_COVERAGE_JSON_H
#define PK_REPORT_COVERAGE_JSON_H

#include "report/coverage/writer.h"

bool pk_cov_write_json(const struct pk_cov_writer *writer, struct pk_error *err);

#endif
