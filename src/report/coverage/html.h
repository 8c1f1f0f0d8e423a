/* Annotated source as web pages, in llvm-cov's tree of files. */
#ifndef PK_REPORT_COVERAGE_HTML_H
#define PK_REPORT_COVERAGE_HTML_H

#include "report/coverage/writer.h"

bool pk_cov_write_html(const struct pk_cov_writer *writer, struct pk_error *err);

#endif
