/* The source files: where they are on this machine, what they hold, and which of them to report. */
#ifndef PK_COVERAGE_FILES_H
#define PK_COVERAGE_FILES_H

#include "coverage/model.h"

/* Before evaluating: makes `sources`, and gives their paths to those that the chosen functions use. */
bool pk_cov_locate_files(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err);
/* After it: gives the files their functions, groups and summaries, and lists those to report. */
bool pk_cov_fill_files(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err);

#endif
