/* What an order holds, whether traces or calls decided it. */
#ifndef PK_ANALYSIS_ORDER_H
#define PK_ANALYSIS_ORDER_H

#include "base/arena.h"
#include "profkit/order.h"

struct pk_order {
    struct pk_order_function *functions;
    size_t n_functions;
    uint64_t fault_area;
    struct pk_arena arena;
};

/* Fills a zeroed order from the profile at `path` and the binary that `opts` names. */
bool pk_order_by_calls(pk_order *order, const char *path, const struct pk_order_opts *opts,
                       struct pk_error *err);

#endif
