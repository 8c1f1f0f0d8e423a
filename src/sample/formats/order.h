/* The order in which files and reports list things, which is LLVM's, and printing in that order on all
 * threads.
 *
 * Names are sorted once; after that, comparing two is comparing their ranks. MD5s come first, by value. */
#ifndef PK_SAMPLE_FORMATS_ORDER_H
#define PK_SAMPLE_FORMATS_ORDER_H

#include "sample/inner.h"

struct pk_sample_order {
    const pk_sample_profile *profile;
    unsigned n_threads;
    size_t n_functions;
    pk_sample_function **hottest_first; /* by falling total, then by context */
    pk_sample_function **by_context;    /* callers before callees, by name and site */
    uint32_t *context_ranks;            /* for a function's index, its place in `by_context` */
    size_t n_names, n_md5_names;
    struct pk_str *names;   /* those that the functions use, by rank */
    uint64_t *md5s;         /* the values of the first `n_md5_names` */
    uint32_t *name_numbers; /* by rank */
    uint32_t *name_ranks;   /* by number; PK_NO_ID if unused */
    struct pk_arena arena;
};

/* Of these functions of the profile. Without `with_vtables`, no list of vtables may be put in order. Their
 * lists are completely sorted from then on. Release the order whatever the result. */
bool pk_sample_order_init(struct pk_sample_order *order, const pk_sample_profile *profile,
                          pk_sample_function *const *functions, size_t n_functions, bool with_vtables,
                          unsigned n_threads, struct pk_error *err);
void pk_sample_order_deinit(struct pk_sample_order *order);

/* For each name of the profile, whether these functions have it in their frames or lists. It is in the arena;
 * NULL when memory is out. */
const bool *pk_sample_used_names(const pk_sample_profile *profile, pk_sample_function *const *functions,
                                 size_t n_functions, bool with_vtables, unsigned n_threads,
                                 struct pk_arena *arena);

/* One thread's means to print. Running out of memory is a failure of `out`. */
struct pk_sample_printer {
    const struct pk_sample_order *order;
    const void *context;
    struct pk_buffer *out;
    struct pk_arena *scratch;
};

/* A list by site, then targets by falling count, then by name. It is a copy in the scratch arena if need
 * be. */
struct pk_sample_entries pk_sample_in_order(const struct pk_sample_printer *printer,
                                            const pk_sample_function *function, enum pk_sample_list list);

/* Splits off the entries at the front of `*rest` whose site is `site`, passing over earlier ones. */
static inline struct pk_sample_entries pk_sample_take_site(struct pk_sample_entries *rest, uint64_t site) {
    for (; rest->count && rest->items->site < site; rest->count--) rest->items++;
    struct pk_sample_entries run = {.items = rest->items};
    for (; rest->count && rest->items->site == site; rest->count--, run.count++) rest->items++;
    return run;
}

/* ---- print.c ---- */

struct pk_sample_print_job {
    const struct pk_sample_order *order;
    pk_sample_function *const *functions;
    size_t n_functions;
    void (*print)(const struct pk_sample_printer *printer, const pk_sample_function *function);
    const void *context;
    bool numbers_names, skips_lists; /* hints: `print` needs no text of a name; it needs no list */
    uint64_t *offsets; /* NULL, or gets for each function's index where it starts in the output */
};

/* Appends the same bytes as printing one function after the other would. */
void pk_sample_print_all(const struct pk_sample_print_job *job, struct pk_buffer *out);

#endif
