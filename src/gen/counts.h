/* The profile before it is symbolized: how often each range of addresses ran and each branch was taken, for
 * each context. Its size follows the program's variety, not the recording's length. */
#ifndef PK_GEN_COUNTS_H
#define PK_GEN_COUNTS_H

#include "profkit/gen.h"
#include "program/program.h"

/* All counts together stay below this, so sums of them and products with a duplication factor are exact. */
#define PK_COUNTS_MAX_TOTAL ((uint64_t)1 << 52)
#define pk_fail_too_many_counts(err)                                                                         \
    pk_fail(err, PK_ERR_LIMIT, "the counts add up to more than 2^52, which no real run reaches")

/* A range runs from the instruction at `from` through the one at `to`. A branch into the binary from
 * elsewhere has PK_OUTSIDE_CODE as its source. */
struct pk_counted {
    uint64_t from, to, count;
    uint32_t context;
};

typedef PK_VEC(struct pk_counted) pk_counted_list;
typedef PK_VEC(uint64_t) pk_stack;

/* A zeroed struct is empty. */
struct pk_counts {
    bool has_contexts;
    /* Arrays of 64-bit numbers, outermost first. With probes they are the addresses of calls. Otherwise they
     * are frames without callers, and the last is the function itself. Without contexts there is one, which
     * is empty. */
    struct pk_interner contexts;
    /* A set: those whose function is inlined in the binary. Not with probes. */
    struct pk_map inlined_contexts;
    pk_counted_list ranges, branches;
    uint64_t total;
};

/* Makes sure that `counts` is empty or of the same kind. */
bool pk_counts_set_kind(struct pk_counts *counts, bool has_contexts, struct pk_error *err);
/* PK_NO_ID when memory is out. */
uint32_t pk_counts_intern_context(struct pk_counts *counts, const uint64_t *items, size_t n);
/* `list` is one of the two of `counts`. */
bool pk_counts_add(struct pk_counts *counts, pk_counted_list *list, struct pk_counted item,
                   struct pk_error *err);
/* Sorts both lists by context and then by addresses, and adds up what is the same. */
bool pk_counts_sort(struct pk_counts *counts, struct pk_error *err);
void pk_counts_deinit(struct pk_counts *counts);

static inline const uint64_t *pk_counts_context(const struct pk_counts *counts, uint32_t context, size_t *n) {
    struct pk_str bytes = counts->contexts.strings.items[context];
    *n = bytes.len / sizeof(uint64_t);
    return (const uint64_t *)bytes.ptr; /* arenas align their copies */
}

struct pk_counted_slice {
    const struct pk_counted *items;
    size_t count;
};

/* One context's part of a sorted list. */
struct pk_counted_slice pk_counted_of(const pk_counted_list *list, uint32_t context);

/* Addresses in [start, end) that all ran `count` times. */
struct pk_span {
    uint64_t start, end, count;
};

typedef PK_VEC(struct pk_span) pk_spans;

/* Replaces `spans`, which may overlap, with rising ones that do not and that cover the same addresses. False
 * when memory is out. */
bool pk_spans_flatten(pk_spans *spans);
/* The index of the first of the flattened spans that ends after the address, or their number. */
size_t pk_spans_seek(const pk_spans *spans, uint64_t address);
/* Appends the ranges. */
bool pk_spans_add_ranges(pk_spans *spans, struct pk_counted_slice ranges);

/* Compresses recursion, then keeps the innermost `max_callers`. Returns how many items are left. */
size_t pk_shorten_callers(uint64_t *items, size_t n, struct pk_setting max_cycle_frames,
                          struct pk_setting max_callers);

#endif
