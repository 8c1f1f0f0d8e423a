/* How many bytes of code a function has in the binary, on its own and wherever it is inlined. Inlining lets
 * the optimiser specialise it, so the size under the longest matching inline stack is the best guess. */
#ifndef PK_GEN_SIZES_H
#define PK_GEN_SIZES_H

#include "gen/build.h"
#include "sample/transforms/tracker.h"

/* Measures the sampled functions. The result is a trie that runs from a function out to its callers, has
 * sizes as totals, and uses the name numbers of `build->profile`. The caller closes it. */
pk_sample_profile *pk_sizes_measure(struct pk_build *build);

/* False when memory is out. */
bool pk_sizes_look_up(const pk_sample_profile *sizes, const pk_context_tracker *tracker,
                      const struct pk_sample_context *context, uint64_t *size_bytes);

#endif
