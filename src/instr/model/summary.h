/* The totals of a set of records, from which a compiler decides what is hot. */
#ifndef PK_INSTR_MODEL_SUMMARY_H
#define PK_INSTR_MODEL_SUMMARY_H

#include "base/cutoffs.h"
#include "base/num.h"
#include "instr/model/record.h"

/* A zeroed struct is empty. Release `counts`. */
struct pk_instr_summary {
    uint64_t n_functions, max_first_count, max_other_count;
    struct pk_histogram counts;
};

struct pk_record_totals {
    uint64_t sum, max, max_other; /* the last leaves out the first counter */
};

static inline struct pk_record_totals pk_record_totals(const struct pk_instr_record *record) {
    struct pk_record_totals totals = {.sum = record->counters[0]};
    for (size_t i = 1; i < record->n_counters; i++) {
        totals.sum += record->counters[i];
        totals.max_other = PK_MAX(totals.max_other, record->counters[i]);
    }
    totals.max = PK_MAX(totals.max_other, record->counters[0]);
    return totals;
}

/* Without `with_cutoffs` it is several times faster, and leaves the histogram with its totals only. */
static inline struct pk_record_totals pk_instr_summary_add(struct pk_instr_summary *summary,
                                                           const struct pk_instr_record *record,
                                                           bool with_cutoffs) {
    struct pk_record_totals totals = pk_record_totals(record);
    if (pk_record_is_pseudo(record)) return totals;
    summary->n_functions++;
    summary->max_first_count = PK_MAX(summary->max_first_count, record->counters[0]);
    summary->max_other_count = PK_MAX(summary->max_other_count, totals.max_other);
    if (with_cutoffs && totals.max) {
        for (uint32_t i = 0; i < record->n_counters; i++)
            pk_histogram_add(&summary->counts, record->counters[i]);
    } else {
        summary->counts.n_counts += record->n_counters;
        summary->counts.total += totals.sum;
        summary->counts.max = PK_MAX(summary->counts.max, totals.max);
    }
    return totals;
}

static inline void pk_instr_summary_merge(struct pk_instr_summary *summary,
                                          const struct pk_instr_summary *other) {
    summary->n_functions += other->n_functions;
    summary->max_first_count = PK_MAX(summary->max_first_count, other->max_first_count);
    summary->max_other_count = PK_MAX(summary->max_other_count, other->max_other_count);
    pk_histogram_merge(&summary->counts, &other->counts);
}

#endif
