/* The table of output formats. A new format is a value of enum pk_cov_format, a writer, and a row. */
#ifndef PK_REPORT_COVERAGE_FORMATS_H
#define PK_REPORT_COVERAGE_FORMATS_H

#include "report/coverage/writer.h"

struct pk_cov_format_row {
    const char *command, *name; /* how llvm-cov's command line asks for it: "export" and "lcov" */
    bool (*write)(const struct pk_cov_writer *writer, struct pk_error *err);
    bool writes_pages; /* it can fill a directory */
    /* What it needs of the model, unless the options ask only for summaries. */
    bool needs_names, needs_regions;
};

/* NULL past the last format. */
const struct pk_cov_format_row *pk_cov_format_row(enum pk_cov_format format);

/* Clears `without_names` and `without_regions` where these options of writing need them. */
void pk_cov_ask_for_needs(struct pk_cov_opts *opts, const struct pk_cov_write_opts *write_opts);

#endif
