/* The order of functions that a recording calls for. */
#ifndef PK_GEN_LAYOUT_SYMBOL_ORDER_H
#define PK_GEN_LAYOUT_SYMBOL_ORDER_H

#include "base/buffer.h"
#include "gen/layout/traffic.h"

/* Writes the functions that ran. `hot_sizes`, if not NULL, gives by function the size that it will have once
 * its cold blocks are split off, or 0 if it stays whole. False when memory is out. */
bool pk_put_symbol_order(struct pk_buffer *out, const struct pk_traffic *traffic, const uint64_t *hot_sizes,
                         enum pk_linker linker);

#endif
