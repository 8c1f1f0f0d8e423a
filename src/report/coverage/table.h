/* The tables of llvm-cov report. */
#ifndef PK_REPORT_COVERAGE_TABLE_H
#define PK_REPORT_COVERAGE_TABLE_H

#include "report/coverage/folders.h"

bool pk_cov_write_table(const struct pk_cov_writer *writer, struct pk_error *err);

/* The table of all files, or of one folder, for an index. As in llvm-cov, the column of names never narrows
 * from one folder to the next: `*name_width` starts as 0 and carries it. */
bool pk_cov_put_file_table(struct pk_buffer *out, const struct pk_cov_writer *writer, struct pk_error *err);
void pk_cov_put_folder_table(struct pk_buffer *out, const struct pk_cov_writer *writer,
                             const struct pk_cov_folder *folder, size_t *name_width);

#endif
