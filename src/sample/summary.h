/* The summary of a sample profile, from which compilers take their hot and cold thresholds. */
#ifndef PK_SAMPLE_SUMMARY_H
#define PK_SAMPLE_SUMMARY_H

#include "base/cutoffs.h"
#include "sample/inner.h"

enum {
    PK_SAMPLE_MAX_CUTOFFS = 128 /* files have PK_N_DEFAULT_CUTOFFS, or one less */
};

struct pk_sample_summary {
    uint64_t total, max_count, n_counts; /* over all lines, those of inlinees too */
    uint64_t max_head, n_functions;
    uint64_t n_copies; /* inlinees that were left out, as their base has them too; files do not store this */
    bool depends_on_order; /* of the functions: where contexts of one name conflict, the first one counts */
    size_t n_cutoffs;
    struct pk_cutoff cutoffs[PK_SAMPLE_MAX_CUTOFFS];
};

/* Of these functions of the profile, at the default cutoffs. Unless `by_context`, the contexts of each
 * function are added up first, since splitting counts among contexts would lower the thresholds. */
bool pk_sample_summarize(const pk_sample_profile *profile, pk_sample_function *const *functions,
                         size_t n_functions, bool by_context, struct pk_sample_summary *summary,
                         struct pk_error *err);
/* The same at up to PK_SAMPLE_MAX_CUTOFFS rising cutoffs, and on other threads than the profile's. */
bool pk_sample_summarize_at(const pk_sample_profile *profile, pk_sample_function *const *functions,
                            size_t n_functions, bool by_context, const uint64_t *cutoffs, size_t n_cutoffs,
                            unsigned n_threads, struct pk_sample_summary *summary, struct pk_error *err);
/* The smallest count at the first of the summary's cutoffs that is not below `cutoff`. */
bool pk_sample_summary_threshold(const struct pk_sample_summary *summary, uint64_t cutoff, uint64_t *count,
                                 struct pk_error *err);

#endif
