/* The reports of `show` for sample profiles, word for word as llvm-profdata's, since scripts read them. */
#ifndef PK_REPORT_LLVM_SAMPLE_SHOW_H
#define PK_REPORT_LLVM_SAMPLE_SHOW_H

#include "sample/formats/order.h"
#include "sample/merging/load.h"

/* sample_dump.c: the functions of the order, as text or as JSON. */
void pk_report_sample_dump(struct pk_buffer *out, const struct pk_sample_order *order);
void pk_report_sample_json(struct pk_buffer *out, const struct pk_sample_order *order);
/* What stands for a function that the profile lacks. */
void pk_report_sample_absent(struct pk_buffer *out);

/* sample_facts.c */
void pk_report_sample_symbols(struct pk_buffer *out, const pk_sample_profile *profile);
void pk_report_sample_summary(struct pk_buffer *out, const struct pk_sample_summary *summary);
void pk_report_sample_sections(struct pk_buffer *out, const struct pk_sample_file *file);
/* The functions with a count of `hot_count` or more; only the first `n_listed` are listed, unless that is
 * 0. */
void pk_report_sample_hot_functions(struct pk_buffer *out, const struct pk_sample_order *order,
                                    uint64_t hot_count, size_t n_listed);

#endif
