/* Visiting functions with all their inlinees, in no useful order. Depth first, each inlinee is a cache miss
 * that is known only when it is due. Breadth first over a batch of functions, memory is asked for early. */
#ifndef PK_SAMPLE_VISIT_H
#define PK_SAMPLE_VISIT_H

#include "sample/model.h"

/* The function's lists are sorted. Returns whether to visit its inlinees. `worker` is as in
 * base/parallel.h. */
typedef bool pk_sample_visitor(void *context, const pk_sample_function *function, unsigned worker);

void pk_sample_visit(pk_sample_function *const *functions, size_t n_functions, unsigned n_threads,
                     pk_sample_visitor *visitor, void *context);

#endif
