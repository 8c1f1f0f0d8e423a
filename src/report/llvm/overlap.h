/* The text of `overlap`, which is llvm-profdata's to the byte. */
#ifndef PK_REPORT_LLVM_OVERLAP_H
#define PK_REPORT_LLVM_OVERLAP_H

#include "base/buffer.h"
#include "profkit/overlap.h"

void pk_report_instr_overlap(struct pk_buffer *out, const pk_instr_overlap *overlap, const char *base_path,
                             const char *test_path);
void pk_report_sample_overlap(struct pk_buffer *out, const pk_sample_overlap *overlap, const char *base_path,
                              const char *test_path);

#endif
