/* `show` for instrumentation profiles. Scripts scrape this text, so it is llvm-profdata 22's to the
 * letter. */
#ifndef PK_REPORT_LLVM_INSTR_SHOW_H
#define PK_REPORT_LLVM_INSTR_SHOW_H

#include "base/buffer.h"
#include "profkit/instr.h"

struct pk_instr_show_opts {
    const char *function; /* a part of the names to show, or NULL */
    bool all_functions, counts, context_sensitive;
    bool values[PK_VALUE_KINDS];
    bool as_text, covered_only, below_cutoff_only;
    bool detailed_summary, hot_functions, binary_ids, version, traces;
    unsigned top_n, value_cutoff;
    const uint64_t *cutoffs; /* of the detailed summary, in any order; NULL for the usual ones */
    size_t n_cutoffs;
    uint64_t hot_cutoff;
    const uint64_t *hot_count; /* overrides the cutoff, or NULL */
};

bool pk_instr_show(const char *path, const struct pk_instr_show_opts *opts, struct pk_buffer *out,
                   struct pk_error *err);

#endif
