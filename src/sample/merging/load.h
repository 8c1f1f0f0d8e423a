/* Reading a file together with what it says about itself, for reports. */
#ifndef PK_SAMPLE_MERGING_LOAD_H
#define PK_SAMPLE_MERGING_LOAD_H

#include "sample/formats/file.h"

/* pk_sample_open, which also fills `*file`. The caller releases that, whatever the result. */
pk_sample_profile *pk_sample_load(const char *path, const struct pk_sample_read_opts *opts,
                                  struct pk_sample_file *file, struct pk_error *err);
/* Computes the summary from the file's profile, unless the file stores one. */
bool pk_sample_file_summarize(struct pk_sample_file *file, const pk_sample_profile *profile, bool by_context,
                              struct pk_error *err);

#endif
