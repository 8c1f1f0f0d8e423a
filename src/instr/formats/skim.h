/* The totals of stored records that a report does not list. */
#ifndef PK_INSTR_FORMATS_SKIM_H
#define PK_INSTR_FORMATS_SKIM_H

#include "instr/formats/plain_items.h"
#include "instr/model/summary.h"

struct pk_skim {
    /* Given a name in the input's window, how far on from there the window has no name to be listed. The name
     * is listed if it ends after that. */
    const char *(*end_of_unlisted)(void *context, struct pk_str name);
    void *context;
    struct pk_instr_summary *summary; /* its histogram gets the totals only */
};

typedef uint64_t pk_count_pair __attribute__((vector_size(16), aligned(1), may_alias));

/* Adds the item to the summary, unless it needs more than counting, or may hold the largest count so far. */
static PK_ALWAYS_INLINE bool pk_skim_take(struct pk_instr_summary *summary,
                                          const struct pk_plain_item *item) {
    static const int64_t masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    uint64_t first = pk_load_le64(item->counters);
    if (PK_HOST_IS_BIG_ENDIAN || item->hash & PK_INSTR_CS_HASH_BIT) return false;
    if (first > summary->max_first_count) return false;

    // Eight at a time, with the last ones masked: a loop of the exact length would be mispredicted for most.
    pk_count_pair sums = {0}, bits = {0};
    const pk_count_pair *counts = (const pk_count_pair *)(item->counters + 8);
    int64_t n_left = (int64_t)item->n_counters - 1;
    do {
        const pk_count_pair *mask = (const pk_count_pair *)(masks + 8 - PK_MIN(n_left, 8));
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++) {
            sums += counts[i] & mask[i];
            bits |= counts[i] & mask[i];
        }
        counts += 4;
    } while ((n_left -= 8) > 0);
    if ((bits[0] | bits[1]) > summary->max_other_count) return false;

    summary->n_functions++;
    summary->counts.n_counts += item->n_counters;
    summary->counts.total += first + sums[0] + sums[1];
    return true;
}

#endif
