/* The reported files as the rows of one index, or as a tree of folders with an index each. */
#ifndef PK_REPORT_COVERAGE_FOLDERS_H
#define PK_REPORT_COVERAGE_FOLDERS_H

#include "report/coverage/writer.h"

/* A file, or a folder that holds several. A folder with one file is shown as that file. */
struct pk_cov_entry {
    struct pk_str name; /* from the folder that lists it: "main.c", "lib/" or "lib/text/words.c" */
    struct pk_str path; /* whole; that of a folder ends in a slash */
    const struct pk_cov_file *file; /* NULL for a folder */
    struct pk_cov_summary summary;
};

struct pk_cov_folder {
    struct pk_str path; /* ends in a slash, unless it is empty */
    const struct pk_cov_entry *entries;
    size_t n_entries;
    struct pk_cov_summary summary;
    bool is_root; /* the deepest folder that holds all the files */
};

typedef bool pk_cov_folder_fn(void *context, const struct pk_cov_folder *folder, struct pk_error *err);

/* Visits the root alone, with every file as an entry, in the order of the report. */
bool pk_cov_visit_flat(const pk_cov *cov, pk_cov_folder_fn *visit, void *context, struct pk_error *err);
/* Visits each folder after those inside it. Entries are sorted by name, with what lies in folders first. */
bool pk_cov_visit_folders(const pk_cov *cov, pk_cov_folder_fn *visit, void *context, struct pk_error *err);

#endif
