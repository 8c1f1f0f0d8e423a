/* The index of the HTML report, or one for each folder. */
#ifndef PK_REPORT_COVERAGE_HTML_INDEX_H
#define PK_REPORT_COVERAGE_HTML_INDEX_H

#include "report/coverage/writer.h"

bool pk_cov_write_html_indexes(const struct pk_cov_writer *writer, struct pk_error *err);

#endif
