/* The totals of a set of records, from which a compiler decides what is hot. */
#ifndef PK_INSTR_SUMMARY_H
#define PK_INSTR_SUMMARY_H

#include "base/cutoffs.h"
#include "instr/record.h"

/* A zeroed struct is empty. Release `counts`. */
struct pk_instr_summary {
    uint64_t n_functions, max_first_count, max_other_count;
    struct pk_histogram counts;
};

static inline void pk_instr_summary_add(struct pk_instr_summary *summary,
                                        const struct pk_instr_record *record) {
    if (pk_record_is_pseudo(record)) return;
    summary->n_functions++;
    for (uint32_t i = 0; i < record->n_counters; i++) {
        uint64_t count = record->counters[i],
                 *max = i ? &summary->max_other_count : &summary->max_first_count;
        if (count > *max) *max = count;
        pk_histogram_add(&summary->counts, count);
    }
}

#endif
