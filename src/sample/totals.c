/* Counts that follow from the lists of one function. */
#include "sample/model.h"

uint64_t pk_sample_entry_count(const pk_sample_function *function, bool has_contexts) {
    if (has_contexts && function->head) return function->head;
    pk_sample_sort_lists(function);
    const struct pk_sample_entries *lines = &function->lines, *inlinees = &function->inlinees;
    uint64_t count = 0;
    bool overflowed;
    if (lines->count && (!inlinees->count || lines->items[0].site < inlinees->items[0].site)) {
        count = lines->items[0].count;
    } else {
        // An indirect call may have been inlined as several functions.
        for (uint32_t i = 0; i < inlinees->count && inlinees->items[i].site == inlinees->items[0].site; i++)
            count = pk_add_saturating(count, pk_sample_entry_count(inlinees->items[i].inlinee, has_contexts),
                                      &overflowed);
    }
    return count ? count : function->total > 0;
}

uint64_t pk_sample_max_count(const pk_sample_function *function) {
    uint64_t max = 0;
    for (PK_SAMPLE_EACH(line, pk_sample_lines(function))) max = PK_MAX(max, line->count);
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function))) {
        uint64_t inner = pk_sample_max_count(call->inlinee);
        max = PK_MAX(max, inner);
    }
    return max;
}

uint64_t pk_sample_inlinees_total(const pk_sample_function *function) {
    uint64_t total = 0;
    bool overflowed;
    for (PK_SAMPLE_EACH(call, pk_sample_inlinees(function)))
        total = pk_add_saturating(total, call->inlinee->total, &overflowed);
    return total;
}

uint64_t pk_sample_own_total(const pk_sample_function *function) {
    uint64_t inlined = pk_sample_inlinees_total(function);
    return function->total - PK_MIN(function->total, inlined);
}
