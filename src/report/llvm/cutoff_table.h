/* The detailed summary, as `show` prints it for either kind of profile. */
#ifndef PK_REPORT_LLVM_CUTOFF_TABLE_H
#define PK_REPORT_LLVM_CUTOFF_TABLE_H

#include "base/buffer.h"
#include "base/cutoffs.h"

static inline void pk_show_cutoffs(struct pk_buffer *out, const struct pk_cutoff *entries, size_t n,
                                   uint64_t n_counts) {
    pk_put_text(out, "Detailed summary:\n");
    // In single precision, as LLVM rounds them.
    for (size_t i = 0; i < n; i++)
        pk_printf(out,
                  "%" PRIu64 " blocks (%.2f%%) with count >= %" PRIu64
                  " account for %0.6g%% of the total counts.\n",
                  entries[i].n_counts, n_counts ? 100.0f * (float)entries[i].n_counts / (float)n_counts : 0,
                  entries[i].min_count, 100.0f * (float)entries[i].cutoff / PK_CUTOFF_SCALE);
}

#endif
