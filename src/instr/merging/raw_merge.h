/* Merges raw files without making records of them.
 *
 * Any thread, in any order, compares a file with the known layouts, checks all the rest of it, and only then
 * adds its counters to the layout's sums. What does depend on order (which of two conflicting
 * functions stays, value sites, traces, warnings) is left in a pk_raw_remainder, to be added in input order.
 * The sums reach the profile when a layout leaves the cache. */
#ifndef PK_INSTR_MERGING_RAW_MERGE_H
#define PK_INSTR_MERGING_RAW_MERGE_H

#include "instr/formats/raw_run.h"
#include "instr/merging/layout_cache.h"

/* A zeroed struct is empty. */
struct pk_raw_remainder {
    uint64_t flags;
    bool has_records;
    PK_VEC(struct pk_cached_layout *) modules;
    struct pk_flat_sites sites;
    pk_raw_timestamps timestamps;
};

/* One thread's memory. Zero it and set the first two. */
struct pk_raw_worker {
    struct pk_layout_cache *cache;
    pk_correlator *correlator;           /* or NULL */
    PK_VEC(struct pk_raw_counts) counts; /* by module */
    struct pk_raw_targets targets;
    size_t n_last_sites, n_last_values;
};

enum pk_raw_result {
    PK_RAW_SUMMED,
    PK_RAW_BAD,
    /* Nothing was added: read the file into records instead. That way also takes the rare cases, such as GPU
     * counters and counts that no program can reach. */
    PK_RAW_UNSUITED,
};

/* Clear the remainder afterwards, whatever the result. Errors do not name the file. */
enum pk_raw_result pk_raw_sum_file(struct pk_raw_worker *worker, struct pk_input *in, uint64_t weight,
                                   struct pk_raw_remainder *remainder, struct pk_error *err);
/* Adds the remainder of `acc->input`. If it is refused, so is every file of its layouts, and their sums are
 * lost. */
enum pk_outcome pk_raw_add_remainder(struct pk_accumulator *acc, struct pk_layout_cache *cache,
                                     struct pk_raw_remainder *remainder, struct pk_error *err);
/* These add the sums of the layouts that the cache gives up: enough to meet its budget, or at the end all. */
void pk_raw_add_evicted_sums(struct pk_accumulator *acc, struct pk_layout_cache *cache);
void pk_raw_add_all_sums(struct pk_accumulator *acc, struct pk_layout_cache *cache, unsigned n_threads);

void pk_raw_remainder_clear(struct pk_raw_remainder *remainder, struct pk_layout_cache *cache);
void pk_raw_worker_deinit(struct pk_raw_worker *worker);

#endif
