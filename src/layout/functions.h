/* An order of functions that keeps hot callers and callees on the same pages, and its file for a linker. */
#ifndef PK_LAYOUT_FUNCTIONS_H
#define PK_LAYOUT_FUNCTIONS_H

#include "base/buffer.h"
#include "layout/graph.h"
#include "profkit/order.h"

/* In the order of enum pk_linker, for the command line's help and completions. */
#define PK_LINKER_NAMES "lld|gold|bfd"

/* Fills `order`, which has an element for each node. It adds up the graph's edges. False when memory is
 * out. */
bool pk_layout_functions(struct pk_layout_graph *calls, uint32_t *order);

/* Whether a symbol can stand in a file of lines and words, and mean only itself there. */
bool pk_layout_can_name(struct pk_str symbol);
/* What a linker's file has before its first function, and after its last. */
void pk_put_order_start(struct pk_buffer *out, enum pk_linker linker);
void pk_put_order_end(struct pk_buffer *out, enum pk_linker linker);
/* Writes what makes the linker place that function next. */
void pk_put_ordered_function(struct pk_buffer *out, enum pk_linker linker, struct pk_str symbol);

#endif
