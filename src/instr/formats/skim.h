/* The totals of stored records that a report does not list. Their counters are piled end to end and added up
 * in one loop, as a loop for each record would be mispredicted for most. */
#ifndef PK_INSTR_FORMATS_SKIM_H
#define PK_INSTR_FORMATS_SKIM_H

#include "base/input.h"
#include "instr/model/summary.h"

enum {
    PK_SKIM_PILE_COUNTERS = 1024
};

/* Set the first three, and zero the rest. The summary's histogram gets its totals only. */
struct pk_skim {
    bool (*is_listed)(void *context, struct pk_str name);
    void *context;
    struct pk_instr_summary *summary;
    size_t n_piled;
    uint64_t pile[PK_SKIM_PILE_COUNTERS + PK_INPUT_SLACK_BYTES / 8];
};

/* Completes the summary. */
static inline void pk_skim_flush(struct pk_skim *skim) {
    struct pk_instr_summary *summary = skim->summary;
    uint64_t sum = 0, max = summary->max_other_count;
#pragma GCC unroll 4
    for (size_t i = 0; i < skim->n_piled; i++) {
        uint64_t count = pk_load_le64(&skim->pile[i]);
        sum += count;
        max = PK_MAX(max, count);
    }
    summary->max_other_count = max;
    summary->counts.total += sum;
    summary->counts.max = PK_MAX(max, summary->max_first_count);
    skim->n_piled = 0;
}

/* Takes a record whose `n` counters are at `stored`, in an input's view, unless it needs more than
 * counting. */
static PK_ALWAYS_INLINE bool pk_skim_take(struct pk_skim *skim, struct pk_str name, uint64_t hash,
                                          const uint8_t *stored, uint32_t n) {
    uint64_t first = pk_load_le64(stored);
    if (hash & PK_INSTR_CS_HASH_BIT || first > PK_INSTR_MAX_COUNT || n > PK_SKIM_PILE_COUNTERS ||
        skim->is_listed(skim->context, name))
        return false;
    if (skim->n_piled + n > PK_SKIM_PILE_COUNTERS) pk_skim_flush(skim);
    size_t n_copied = 0;
    do {
        memcpy(skim->pile + skim->n_piled + n_copied, stored + 8 + 8 * n_copied, PK_INPUT_SLACK_BYTES);
    } while ((n_copied += PK_INPUT_SLACK_BYTES / 8) < n - 1);
    skim->n_piled += n - 1;

    struct pk_instr_summary *summary = skim->summary;
    summary->n_functions++;
    summary->max_first_count = PK_MAX(summary->max_first_count, first);
    summary->counts.n_counts += n;
    summary->counts.total += first;
    return true;
}

#endif
