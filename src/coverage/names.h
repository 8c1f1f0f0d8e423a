/* The functions' names, which the mappings know only by their MD5, and the warnings that need them. */
#ifndef PK_COVERAGE_NAMES_H
#define PK_COVERAGE_NAMES_H

#include "coverage/model.h"

/* Names every record, chosen or not, unless that is done already. */
bool pk_cov_find_names(pk_cov *cov, const struct pk_job *job, struct pk_error *err);

/* Gives one warning for each kind of problem that some record has. */
bool pk_cov_warn_of_problems(pk_cov *cov, const struct pk_cov_opts *opts, struct pk_error *err);

#endif
