/* Repairing and reweighing profiles of either kind. After a failure a profile is fit only to be closed.
 * Nothing else may use a profile while it is changed. */
#ifndef PROFKIT_REPAIR_H
#define PROFKIT_REPAIR_H

#include "profkit/instr.h"
#include "profkit/sample.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pk_path_prefix {
    struct pk_str from, to; /**< whole parts of a path; an empty one stands for a relative path's start */
};

/** A table that moves the file in each name of the form "FILE;NAME" or "FILE:NAME", by the longest prefix
 *  that fits. Call targets, vtables and traces follow. The prefixes are copied. The caller closes the result
 *  with pk_renames_close. */
PK_API pk_renames *pk_renames_open_prefixes(const struct pk_path_prefix *prefixes, size_t n_prefixes,
                                            struct pk_error *err);

/** Both are above zero. */
struct pk_fraction {
    uint32_t numerator, denominator;
};

/** These multiply every count and round to the nearest, but never down to zero: what ran must not look as if
 *  it never did. They fail if a count would overflow. */
PK_API bool pk_instr_scale(pk_instr_profile *profile, struct pk_fraction factor, struct pk_error *err);
PK_API bool pk_sample_scale(pk_sample_profile *profile, struct pk_fraction factor, struct pk_error *err);

/** These take each count of `baseline` off its partner, and stop at zero. `*n_unmatched` gets the number of
 *  functions that ran in the baseline and have no partner of that name and hash. They fail if the counts of
 *  the two profiles mean different things. */
PK_API bool pk_instr_subtract(pk_instr_profile *profile, const pk_instr_profile *baseline,
                              size_t *n_unmatched, struct pk_error *err);
PK_API bool pk_sample_subtract(pk_sample_profile *profile, const pk_sample_profile *baseline,
                               size_t *n_unmatched, struct pk_error *err);

/** The sum of all counters, or of the functions' totals without the copies of inlinees. */
PK_API uint64_t pk_instr_total(const pk_instr_profile *profile);
PK_API uint64_t pk_sample_total(const pk_sample_profile *profile);

/** Changes the weights so that each input, whose total is given, counts as much as the largest, times the
 *  weight it had. The new weights are fractions over `*denominator`: merge, then scale by its inverse. Fails
 *  if the totals are too large to keep those fractions within 0.1%. */
PK_API bool pk_normalize_weights(struct pk_merge_input *inputs, const uint64_t *totals, size_t n_inputs,
                                 uint32_t *denominator, struct pk_error *err);

#ifdef __cplusplus
}
#endif
#endif
