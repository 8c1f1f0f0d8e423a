/* The XML formats of CI services. Both list each line of code, with its count and its branches. */
#ifndef PK_REPORT_COVERAGE_XML_H
#define PK_REPORT_COVERAGE_XML_H

#include "report/coverage/writer.h"

/* Cobertura's coverage-04.dtd, which GitLab, Jenkins and Azure Pipelines read. */
bool pk_cov_write_cobertura(const struct pk_cov_writer *writer, struct pk_error *err);
/* SonarQube's generic test coverage. */
bool pk_cov_write_sonar(const struct pk_cov_writer *writer, struct pk_error *err);

#endif
